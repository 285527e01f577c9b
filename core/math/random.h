#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <utility>

namespace gpserve {

// SplitMix64. The standard distributions differ between libraries, and a seed must mean the same
// everywhere; this one is also cheap enough to seed afresh for each row.
class Random {
 public:
  // Different streams of one seed are independent.
  explicit Random(uint64_t seed, uint64_t stream = 0) : state_(Mix(Mix(seed + kGolden) + stream)) {}

  static uint64_t Mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  uint64_t Bits() { return Mix(state_ += kGolden); }

  size_t Below(size_t count) { return Bits() % count; }

  template <typename List>
  void Shuffle(List& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[Below(i)]);
  }

  // Strictly between 0 and 1.
  double Uniform() { return (static_cast<double>(Bits() >> 12U) + 0.5) * 0x1p-52; }

  double Normal() {
    const double radius = std::sqrt(-2 * std::log(Uniform()));
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

 private:
  static constexpr uint64_t kGolden = 0x9E3779B97F4A7C15U;

  uint64_t state_;
};

}  // namespace gpserve
