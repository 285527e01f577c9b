// Highway compiles this header once for each instruction set, so its guard toggles.
#if defined(GPSERVE_CORE_KERNEL_RADIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GPSERVE_CORE_KERNEL_RADIAL_INL_H
#undef GPSERVE_CORE_KERNEL_RADIAL_INL_H
#else
#define GPSERVE_CORE_KERNEL_RADIAL_INL_H
#endif

#include "core/kernel/kernel.h"
#include "core/math/exp_inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Lanes = hn::Vec<hn::ScalableTag<T>>;

template <typename T>
HWY_INLINE Lanes<T> All(double value) {
  return hn::Set(hn::ScalableTag<T>(), static_cast<T>(value));
}

// exp(-s) stops here, short of values whose products would be slow denormals.
template <typename T>
HWY_INLINE Lanes<T> Capped(Lanes<T> s) {
  return hn::Min(s, All<T>(40));
}

template <typename T>
HWY_INLINE Lanes<T> Decay(Lanes<T> capped) {
  return NormalExp(hn::ScalableTag<T>(), hn::Neg(capped));
}

// Each kernel gives all three; the compiler drops what a loop does not use.
template <typename T>
struct RadialPoint {
  Lanes<T> rho;
  Lanes<T> by_r2;
  Lanes<T> by_shape;
};

// A Formula<T> is made from a shape, and At(r2) gives its RadialPoint.
template <template <typename> class Formula, typename T>
class LoopsOf final : public RadialLoops<T> {
  static constexpr hn::ScalableTag<T> kTag{};

 public:
  void Correlate(double shape, std::span<T> values) const override {
    const Formula<T> formula{shape};
    for (size_t i = 0; i < values.size(); i += hn::Lanes(kTag)) {
      hn::StoreU(formula.At(hn::LoadU(kTag, &values[i])).rho, kTag, &values[i]);
    }
  }

  double PullBack(double shape, std::span<const T> r2, std::span<T> gradient) const override {
    const Formula<T> formula{shape};
    Lanes<T> by_shape = All<T>(0);
    for (size_t i = 0; i < gradient.size(); i += hn::Lanes(kTag)) {
      const RadialPoint<T> point = formula.At(hn::LoadU(kTag, &r2[i]));
      const Lanes<T> by_rho = hn::LoadU(kTag, &gradient[i]);
      hn::StoreU(by_rho * point.by_r2, kTag, &gradient[i]);
      by_shape = hn::MulAdd(by_rho, point.by_shape, by_shape);
    }
    return hn::GetLane(hn::SumOfLanes(kTag, by_shape));
  }
};

template <template <typename> class Formula>
decltype(KernelFamily::loops) BothLoops() {
  static const LoopsOf<Formula, float> in_single;
  static const LoopsOf<Formula, double> in_double;
  return {&in_single, &in_double};
}

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
