// The Matern kernel of any order from 1/2 to 11/2. Between half-integers it blends the two beside.

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernel/matern.cc"
#include "hwy/foreach_target.h"
// This header must follow foreach_target.h.
#include "core/kernel/radial_inl.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {

constexpr size_t kTerms = 6;

// The kernel of order p + 1/2 is the p-th of these polynomials in s = sqrt(2 order) r, times
// exp(-s).
constexpr std::array<std::array<double, kTerms>, kTerms> kHalfIntegerMaterns = {{
    {1},
    {1, 1},
    {1, 1, 1.0 / 3},
    {1, 1, 2.0 / 5, 1.0 / 15},
    {1, 1, 3.0 / 7, 2.0 / 21, 1.0 / 105},
    {1, 1, 4.0 / 9, 1.0 / 9, 1.0 / 63, 1.0 / 945},
}};

template <typename T>
class Matern {
 public:
  explicit Matern(double order) : order_(static_cast<T>(order)) {
    const size_t rougher = std::min(static_cast<size_t>(order - 0.5), kTerms - 2);
    const auto& rough = kHalfIntegerMaterns[rougher];
    const auto& smooth = kHalfIntegerMaterns[rougher + 1];
    // A little of the rougher kernel goes a long way, so its share falls mostly as a square. The
    // linear part keeps a slope at each half-integer, where a search would otherwise stall.
    constexpr double kLinear = 0.25;
    const double gap = static_cast<double>(rougher) + 1.5 - order;
    const double share = gap * std::lerp(gap, 1, kLinear);
    std::array<double, kTerms + 1> blend{};
    for (size_t k = 0; k < kTerms; ++k) blend[k] = std::lerp(smooth[k], rough[k], share);
    for (size_t k = 0; k < kTerms; ++k) {
      rho_[k] = static_cast<T>(blend[k]);
      by_s_[k] = static_cast<T>((k + 1 < kTerms ? static_cast<double>(k + 1) * blend[k + 1] : 0) -
                                blend[k]);
      by_blend_[k] = static_cast<T>(std::lerp(2 * gap, 1, kLinear) * (smooth[k] - rough[k]));
    }
  }

  HWY_INLINE RadialPoint<T> At(Lanes<T> r2) const {
    const auto s = Capped<T>(hn::Sqrt(r2 * All<T>(2 * order_)));
    const auto decay = Decay<T>(s);
    const auto slope = Evaluate(by_s_, s) * decay;
    // Coincident points have no slope to give, and at order 1/2 it would be infinite.
    return {Evaluate(rho_, s) * decay,
            hn::IfThenElseZero(s > All<T>(1e-5), slope * All<T>(order_) / s),
            hn::MulAdd(Evaluate(by_blend_, s), decay, slope * s * All<T>(1 / (2 * order_)))};
  }

 private:
  using Polynomial = std::array<T, kTerms>;

  static HWY_INLINE Lanes<T> Evaluate(const Polynomial& terms, Lanes<T> s) {
    const auto s2 = s * s;
    const auto low = hn::MulAdd(All<T>(terms[1]), s, All<T>(terms[0]));
    const auto middle = hn::MulAdd(All<T>(terms[3]), s, All<T>(terms[2]));
    const auto high = hn::MulAdd(All<T>(terms[5]), s, All<T>(terms[4]));
    return hn::MulAdd(hn::MulAdd(high, s2, middle), s2, low);
  }

  T order_;
  Polynomial rho_{};
  Polynomial by_s_{};
  Polynomial by_blend_{};
};

auto MaternLoops() { return BothLoops<Matern>(); }

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(MaternLoops);

KernelChoice MaternKernel(double order, double spread) {
  static const KernelFamily family{.stored_number = 1,
                                   .shape_name = "order",
                                   .least_shape = 0.5,
                                   .most_shape = 5.5,
                                   .loops = HWY_DYNAMIC_DISPATCH(MaternLoops)()};
  const auto spectrum = [order](double w2) {
    const double q = w2 / (2 * order);
    return SpectralPoint{-(order + 0.5) / 2 * std::log1p(q), (order + 0.5) * q / (1 + q)};
  };
  return {&family,
          order,
          {0, spread, std::log(family.least_shape), std::log(family.most_shape)},
          spectrum};
}

KernelChoice Matern52Kernel() { return MaternKernel(2.5); }
KernelChoice Matern32Kernel() { return MaternKernel(1.5); }
KernelChoice Matern12Kernel() { return MaternKernel(0.5); }

}  // namespace gpserve
#endif
