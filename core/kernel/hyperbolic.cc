// rho = exp(s - sqrt(s^2 + (1 + s) r^2)): Matern 1/2 with its peak rounded off, which becomes the
// squared exponential as the smoothness s grows.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernel/hyperbolic.cc"
#include "hwy/foreach_target.h"
// This header must follow foreach_target.h.
#include "core/kernel/radial_inl.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {

template <typename T>
struct Hyperbolic {
  double shape;

  HWY_INLINE RadialPoint<T> At(Lanes<T> r2) const {
    const auto s = All<T>(shape);
    const auto stretched = hn::MulAdd(s, r2, r2);
    const auto root = hn::Sqrt(hn::MulAdd(s, s, stretched));
    const auto fall = Capped<T>(stretched / (root + s));  // root - s, without the cancellation
    const auto rho = Decay<T>(fall);
    const auto ratio = rho / root;
    const auto minus_half = All<T>(-0.5);
    return {rho, ratio * hn::MulAdd(s, minus_half, minus_half),
            ratio * hn::MulAdd(r2, minus_half, fall)};
  }
};

auto HyperbolicLoops() { return BothLoops<Hyperbolic>(); }

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(HyperbolicLoops);

// Cosines have no smoothness to learn, so they get a fairly smooth Matern.
KernelChoice AdaptiveKernel() {
  static const KernelFamily family{.stored_number = 2,
                                   .shape_name = "smoothness",
                                   .loops = HWY_DYNAMIC_DISPATCH(HyperbolicLoops)()};
  return {&family, 1, {.spread = 2, .low = -8, .high = 6}, MaternKernel(6).spectrum};
}

}  // namespace gpserve
#endif
