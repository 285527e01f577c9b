// rho = exp(-r^2 / 2)

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernel/squared_exponential.cc"
#include "hwy/foreach_target.h"
// This header must follow foreach_target.h.
#include "core/kernel/radial_inl.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {

template <typename T>
struct SquaredExponential {
  double shape;

  HWY_INLINE RadialPoint<T> At(Lanes<T> r2) const {
    const auto rho = Decay<T>(Capped<T>(r2 * All<T>(0.5)));
    return {rho, rho * All<T>(-0.5), All<T>(0)};
  }
};

auto SeLoops() { return BothLoops<SquaredExponential>(); }

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(SeLoops);

KernelChoice SeKernel() {
  static const KernelFamily family{.stored_number = 0, .loops = HWY_DYNAMIC_DISPATCH(SeLoops)()};
  return {.family = &family, .spectrum = [](double w2) { return SpectralPoint{-w2 / 4, w2 / 2}; }};
}

}  // namespace gpserve
#endif
