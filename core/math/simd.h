#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace gpserve {

using Index = std::ptrdiff_t;

// Rows that the vector loops run along are padded to a multiple of this, so there is no remainder.
inline constexpr Index kPadding = 32;

constexpr Index Padded(Index count) { return (count + kPadding - 1) / kPadding * kPadding; }

// Rows of numbers, `stride` apart.
template <typename T>
struct Rows {
  T* data = nullptr;
  Index count = 0;
  Index width = 0;
  Index stride = 0;

  T* operator[](Index row) const { return data + (row * stride); }
};

// Loops compiled for each instruction set. Unlike BLAS, they add up each result in an order that
// does not depend on the other rows, so a row gets the same bits alone as in a batch.
template <typename T>
class VectorLoops {
 public:
  virtual ~VectorLoops() = default;

  // out[i][j] = sum over k of (a[i][k] - b[k][j])^2. The width of `b` is padded.
  virtual void SquaredDistances(Rows<const T> a, Rows<const T> b, Rows<T> out) const = 0;

  // out[i][j] = sum over k of a[i][k] b[k][j]. The width of `b` is padded.
  virtual void Product(Rows<const T> a, Rows<const T> b, Rows<T> out) const = 0;

  // out[i][j] = sum over k of a[i][k] b[j][k]. The width of `b` is padded.
  virtual void Dots(Rows<const T> a, Rows<const T> b, Rows<T> out) const = 0;

  // Arguments too negative for a normal result give the smallest one that later products can bear,
  // and those too positive nearly the largest.
  virtual void Exp(std::span<T> values) const = 0;

  // Turns logits into probabilities, and returns the log of the normaliser.
  virtual T Softmax(std::span<T> values) const = 0;

  virtual T Min(std::span<const T> values) const = 0;

  // The sums of the first, second and fourth powers of softness / (softness + 1 - value).
  virtual std::array<T, 3> PowerSums(std::span<const T> values, T softness) const = 0;
};

// The loops for this processor.
template <typename T>
const VectorLoops<T>& Simd();

}  // namespace gpserve
