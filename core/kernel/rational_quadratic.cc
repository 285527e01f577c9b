// rho = (1 + r^2 / (2 alpha))^-alpha: a mixture of squared exponentials of many length scales.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernel/rational_quadratic.cc"
#include "hwy/foreach_target.h"
// These headers must follow foreach_target.h.
#include "core/kernel/radial_inl.h"
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {

template <typename T>
struct RationalQuadratic {
  double alpha;

  HWY_INLINE RadialPoint<T> At(Lanes<T> r2) const {
    const auto u = hn::Min(r2 * All<T>(0.5 / alpha), All<T>(1e30));
    const auto log_base = hn::Log1p(hn::ScalableTag<T>(), u);
    const auto rho = Decay<T>(Capped<T>(log_base * All<T>(alpha)));
    const auto ratio = rho / (u + All<T>(1));
    return {rho, ratio * All<T>(-0.5), (ratio * u) - (rho * log_base)};
  }
};

auto RqLoops() { return BothLoops<RationalQuadratic>(); }

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(RqLoops);

KernelChoice RqKernel() {
  static const KernelFamily family{3, "alpha", 1e-3, 1e3, HWY_DYNAMIC_DISPATCH(RqLoops)()};
  // At an alpha of 2, the spectral density is (1 + z) exp(-z), where z is twice the frequency.
  const auto spectrum = [](double w2) {
    const double z = 2 * std::sqrt(w2);
    return SpectralPoint{(std::log1p(z) - z) / 2, z * z / (2 + (2 * z))};
  };
  return {&family, 2, {.spread = 1.5, .low = -3, .high = 5}, spectrum};
}

}  // namespace gpserve
#endif
