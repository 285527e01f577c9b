#include "core/math/simd.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/math/simd.cc"
#include "hwy/foreach_target.h"
// These headers must follow foreach_target.h.
#include "core/math/exp_inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The tiles keep their sums in registers only if their small loops are unrolled.
#define GPSERVE_UNROLL _Pragma("GCC unroll 8")

template <typename T>
class Loops final : public VectorLoops<T> {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr D kTag{};
  static constexpr auto kLanes = static_cast<Index>(hn::MaxLanes(D{}));
  static constexpr int kWideTile = static_cast<int>(std::min<Index>(4, kPadding / kLanes));
  static constexpr T kLowestExponent = sizeof(T) == sizeof(float) ? -50 : -600;
  static constexpr T kHighestExponent = sizeof(T) == sizeof(float) ? 88 : 709;

 public:
  void SquaredDistances(Rows<const T> a, Rows<const T> b, Rows<T> out) const override {
    Across</*kDistance=*/true>(a, b, out);
  }

  void Product(Rows<const T> a, Rows<const T> b, Rows<T> out) const override {
    Across</*kDistance=*/false>(a, b, out);
  }

  void Dots(Rows<const T> a, Rows<const T> b, Rows<T> out) const override {
    Index j = 0;
    for (; j + 3 <= b.count; j += 3) DotColumns<3>(a, b, j, out);
    for (; j < b.count; ++j) DotColumns<1>(a, b, j, out);
  }

  void Exp(std::span<T> values) const override { ExpAndSum(values, 0); }

  T Softmax(std::span<T> values) const override {
    const T top = -Least</*kNegated=*/true>(values);
    const T total = ExpAndSum(values, top);
    const V share = hn::Set(kTag, 1 / total);
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
      hn::StoreU(hn::Mul(hn::LoadU(kTag, &values[i]), share), kTag, &values[i]);
    }
    for (; i < values.size(); ++i) values[i] /= total;
    return top + std::log(total);
  }

  T Min(std::span<const T> values) const override { return Least</*kNegated=*/false>(values); }

  std::array<T, 3> PowerSums(std::span<const T> values, T softness) const override {
    V first = hn::Zero(kTag);
    V second = first;
    V fourth = first;
    const V soft = hn::Set(kTag, softness);
    const auto add = [&](V value) HWY_ATTR {
      const V power = hn::Div(soft, hn::Add(soft, hn::Abs(hn::Sub(hn::Set(kTag, 1), value))));
      const V square = hn::Mul(power, power);
      first = hn::Add(first, power);
      second = hn::Add(second, square);
      fourth = hn::MulAdd(square, square, fourth);
    };
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) add(hn::LoadU(kTag, &values[i]));
    std::array<T, kLanes> rest{};
    rest.fill(static_cast<T>(INFINITY));  // which adds nothing
    std::ranges::copy(values.subspan(i), rest.begin());
    add(hn::LoadU(kTag, rest.data()));
    return {Sum(first), Sum(second), Sum(fourth)};
  }

 private:
  static HWY_INLINE T Sum(V lanes) { return hn::GetLane(hn::SumOfLanes(kTag, lanes)); }

  template <bool kDistance, int kRows, int kVectors>
  static HWY_INLINE void AcrossTile(Rows<const T> a, Index i, Rows<const T> b, Index j,
                                    Rows<T> out) {
    V sums[kRows][kVectors];
    GPSERVE_UNROLL for (int r = 0; r < kRows; ++r) {
      GPSERVE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(kTag);
    }
    for (Index k = 0; k < b.count; ++k) {
      GPSERVE_UNROLL for (int r = 0; r < kRows; ++r) {
        const V left = hn::Set(kTag, a[i + r][k]);
        GPSERVE_UNROLL for (int v = 0; v < kVectors; ++v) {
          const V right = hn::LoadU(kTag, b[k] + j + (v * kLanes));
          const V gap = hn::Sub(left, right);
          sums[r][v] =
              kDistance ? hn::MulAdd(gap, gap, sums[r][v]) : hn::MulAdd(left, right, sums[r][v]);
        }
      }
    }
    GPSERVE_UNROLL for (int r = 0; r < kRows; ++r) {
      GPSERVE_UNROLL for (int v = 0; v < kVectors; ++v) {
        hn::StoreU(sums[r][v], kTag, out[i + r] + j + (v * kLanes));
      }
    }
  }

  template <bool kDistance>
  static void Across(Rows<const T> a, Rows<const T> b, Rows<T> out) {
    Index i = 0;
    for (; i + 4 <= a.count; i += 4) {
      for (Index j = 0; j < b.width; j += 2 * kLanes) AcrossTile<kDistance, 4, 2>(a, i, b, j, out);
    }
    for (; i < a.count; ++i) {
      for (Index j = 0; j < b.width; j += kWideTile * kLanes) {
        AcrossTile<kDistance, 1, kWideTile>(a, i, b, j, out);
      }
    }
  }

  template <int kRows, int kColumns>
  static HWY_INLINE void DotTile(Rows<const T> a, Index i, Rows<const T> b, Index j, Rows<T> out) {
    V sums[kRows][kColumns];
    GPSERVE_UNROLL for (int r = 0; r < kRows; ++r) {
      GPSERVE_UNROLL for (int c = 0; c < kColumns; ++c) sums[r][c] = hn::Zero(kTag);
    }
    for (Index k = 0; k < b.width; k += kLanes) {
      V right[kColumns];
      GPSERVE_UNROLL for (int c = 0; c < kColumns; ++c) right[c] = hn::LoadU(kTag, b[j + c] + k);
      GPSERVE_UNROLL for (int r = 0; r < kRows; ++r) {
        const V left = hn::LoadU(kTag, a[i + r] + k);
        GPSERVE_UNROLL for (int c = 0; c < kColumns; ++c) {
          sums[r][c] = hn::MulAdd(left, right[c], sums[r][c]);
        }
      }
    }
    GPSERVE_UNROLL for (int r = 0; r < kRows; ++r) {
      GPSERVE_UNROLL for (int c = 0; c < kColumns; ++c) { out[i + r][j + c] = Sum(sums[r][c]); }
    }
  }

  template <int kColumns>
  static void DotColumns(Rows<const T> a, Rows<const T> b, Index j, Rows<T> out) {
    Index i = 0;
    for (; i + 4 <= a.count; i += 4) DotTile<4, kColumns>(a, i, b, j, out);
    for (; i < a.count; ++i) DotTile<1, kColumns>(a, i, b, j, out);
  }

  static T ExpAndSum(std::span<T> values, T shift) {
    const V offset = hn::Set(kTag, shift);
    const V lowest = hn::Set(kTag, kLowestExponent);
    V sum = hn::Zero(kTag);
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
      const V exponent = hn::Sub(hn::LoadU(kTag, &values[i]), offset);
      const V value = NormalExp(kTag, hn::Clamp(exponent, lowest, hn::Set(kTag, kHighestExponent)));
      hn::StoreU(value, kTag, &values[i]);
      sum = hn::Add(sum, value);
    }
    T total = Sum(sum);
    for (; i < values.size(); ++i) {
      total += values[i] =
          std::exp(std::clamp(values[i] - shift, kLowestExponent, kHighestExponent));
    }
    return total;
  }

  template <bool kNegated>
  static T Least(std::span<const T> values) {
    V lanes = hn::Set(kTag, static_cast<T>(INFINITY));
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
      const V value = hn::LoadU(kTag, &values[i]);
      lanes = hn::Min(lanes, kNegated ? hn::Neg(value) : value);
    }
    T least = hn::GetLane(hn::MinOfLanes(kTag, lanes));
    for (; i < values.size(); ++i) least = std::min(least, kNegated ? -values[i] : values[i]);
    return least;
  }
};

#undef GPSERVE_UNROLL

}  // namespace

std::tuple<const VectorLoops<float>&, const VectorLoops<double>&> BothLoops() {
  static const Loops<float> in_single;
  static const Loops<double> in_double;
  return {in_single, in_double};
}

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(BothLoops);

template <typename T>
const VectorLoops<T>& Simd() {
  static const auto loops = HWY_DYNAMIC_DISPATCH(BothLoops)();
  return std::get<const VectorLoops<T>&>(loops);
}
template const VectorLoops<float>& Simd();
template const VectorLoops<double>& Simd();

}  // namespace gpserve
#endif
