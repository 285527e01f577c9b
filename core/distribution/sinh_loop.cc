#include "core/distribution/sinh_loop.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/distribution/sinh_loop.cc"
#include "hwy/foreach_target.h"
// These headers must follow foreach_target.h.
#include "core/math/exp_inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {

// NOLINTNEXTLINE(misc-use-internal-linkage): HWY_EXPORT names it from outside
void ApplySinhInLanes(const SinhOfZ& map, std::span<const double> z, std::span<double> y,
                      std::span<double> densities) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr double kWidestAngle = 600;  // whose exponential is still a normal number
  const double low = std::clamp(map.curved.low, -kWidestAngle, kWidestAngle);
  const double high = std::clamp(map.curved.high, -kWidestAngle, kWidestAngle);
  const auto apply = [&](auto tag, size_t j) HWY_ATTR {
    const auto all = [&](double value) HWY_ATTR { return hn::Set(tag, value); };
    const auto angle = hn::MulAdd(hn::LoadU(tag, &z[j]), all(map.rate), all(map.start));
    const auto curved = hn::Clamp(angle, all(low), all(high));
    const auto rising = NormalExp(tag, curved);
    const auto falling = all(1) / rising;
    const auto slope = all(map.knee / 2) * (rising + falling);
    const auto at_bend = hn::MulAdd(all(map.knee / 2), rising - falling, all(map.pivot));
    hn::StoreU(hn::MulAdd(slope, angle - curved, at_bend), tag, &y[j]);
    hn::StoreU(hn::LoadU(tag, &densities[j]) / (all(map.rate) * slope), tag, &densities[j]);
  };
  constexpr hn::ScalableTag<double> kTag;
  size_t j = 0;
  for (; j + hn::Lanes(kTag) <= z.size(); j += hn::Lanes(kTag)) apply(kTag, j);
  for (; j < z.size(); ++j) apply(hn::CappedTag<double, 1>(), j);
}

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(ApplySinhInLanes);

void ApplySinh(const SinhOfZ& map, std::span<const double> z, std::span<double> y,
               std::span<double> densities) {
  HWY_DYNAMIC_DISPATCH(ApplySinhInLanes)(map, z, y, densities);
}

}  // namespace gpserve
#endif
