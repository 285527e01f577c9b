#include "core/gp/profile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/gp/profile.cc"
#include "hwy/foreach_target.h"
// Highway's other headers must follow foreach_target.h.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
class Loops final : public ProfileLoops<T> {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr D kTag{};
  static constexpr size_t kLanes = hn::MaxLanes(D{});

  static HWY_INLINE V All(double value) { return hn::Set(kTag, static_cast<T>(value)); }

  // exp(-s), stopping short of values whose products would be slow denormals.
  static HWY_INLINE V Decay(V s) { return hn::Exp(kTag, hn::Neg(hn::Min(s, All(32)))); }

  struct Point {
    V rho;
    V by_r2;
    V by_delta;
  };

  static HWY_INLINE Point SquaredExponential(V r2, V /*delta*/) {
    const V rho = Decay(r2 * All(0.5));
    return {rho, rho * All(-0.5), All(0)};
  }

  static HWY_INLINE Point Matern52(V r2, V /*delta*/) {
    const V s = hn::Min(hn::Sqrt(r2 * All(5)), All(32));
    const V decay = Decay(s);
    const V linear = hn::MulAdd(s, decay, decay);
    return {hn::MulAdd(s * s, decay * All(1.0 / 3), linear), linear * All(-5.0 / 6), All(0)};
  }

  static HWY_INLINE Point Matern32(V r2, V /*delta*/) {
    const V s = hn::Min(hn::Sqrt(r2 * All(3)), All(32));
    const V decay = Decay(s);
    return {hn::MulAdd(s, decay, decay), decay * All(-1.5), All(0)};
  }

  static HWY_INLINE Point Adaptive(V r2, V delta) {
    const V stretched = hn::MulAdd(delta, r2, r2);
    const V root = hn::Sqrt(hn::MulAdd(delta, delta, stretched));
    // This is root - delta, without the cancellation.
    const V s = stretched / (root + delta + All(1e-30));
    const V rho = Decay(s);
    // Coincident points have no slope to give, and at delta = 0 it would be infinite.
    const V ratio = hn::IfThenElseZero(r2 > All(1e-10), rho / root);
    return {rho, ratio * hn::MulAdd(delta, All(-0.5), All(-0.5)),
            ratio * hn::MulAdd(r2, All(-0.5), s)};
  }

  // With no gradient, writes correlations over the squared distances.
  template <Point (*kAt)(V, V)>
  static double Run(double delta, const T* r2, size_t size, T* correlations, T* gradient) {
    const V deltas = All(delta);
    if (gradient == nullptr) {
      for (size_t i = 0; i < size; i += kLanes) {
        hn::StoreU(kAt(hn::LoadU(kTag, r2 + i), deltas).rho, kTag, correlations + i);
      }
      return 0;
    }
    V by_delta = All(0);
    for (size_t i = 0; i < size; i += kLanes) {
      const Point point = kAt(hn::LoadU(kTag, r2 + i), deltas);
      const V by_rho = hn::LoadU(kTag, gradient + i);
      hn::StoreU(by_rho * point.by_r2, kTag, gradient + i);
      by_delta = hn::MulAdd(by_rho, point.by_delta, by_delta);
    }
    return hn::GetLane(hn::SumOfLanes(kTag, by_delta));
  }

  template <typename... Arguments>
  static double Dispatch(Profile profile, Arguments... arguments) {
    switch (profile.kernel) {
      case Kernel::kSe:
        return Run<SquaredExponential>(0, arguments...);
      case Kernel::kMatern52:
        return Run<Matern52>(0, arguments...);
      case Kernel::kMatern32:
        return Run<Matern32>(0, arguments...);
      case Kernel::kMatern12:
        return Run<Adaptive>(0, arguments...);
      default:
        return Run<Adaptive>(profile.delta, arguments...);
    }
  }

 public:
  void Apply(Profile profile, std::span<T> values) const override {
    Dispatch(profile, values.data(), values.size(), values.data(), nullptr);
  }

  double PullBack(Profile profile, std::span<const T> squared_distances,
                  std::span<T> gradient) const override {
    return Dispatch(profile, squared_distances.data(), gradient.size(), nullptr, gradient.data());
  }
};

}  // namespace

const ProfileLoops<float>* FloatProfiles() {
  static const Loops<float> loops;
  return &loops;
}

const ProfileLoops<double>* DoubleProfiles() {
  static const Loops<double> loops;
  return &loops;
}

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(FloatProfiles);
HWY_EXPORT(DoubleProfiles);

template <>
const ProfileLoops<float>& Profiles() {
  static const auto* const loops = HWY_DYNAMIC_DISPATCH(FloatProfiles)();
  return *loops;
}

template <>
const ProfileLoops<double>& Profiles() {
  static const auto* const loops = HWY_DYNAMIC_DISPATCH(DoubleProfiles)();
  return *loops;
}

}  // namespace gpserve
#endif
