#include "core/trees/cut_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/trees/cut_loops.cc"
#include "hwy/foreach_target.h"
// This header must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// NOLINTBEGIN(misc-use-internal-linkage): HWY_EXPORT names them from outside
void AddGainsInLanes(const NodeSums& node, float ridge, std::span<float> gains) {
  constexpr hn::ScalableTag<float> kTag;
  const auto least = hn::Set(kTag, ridge);
  const auto value = hn::Set(kTag, node.value);
  const auto whole = hn::Set(kTag, node.whole);
  const auto left_over = hn::Set(kTag, node.left_over);
  const auto without_cut = hn::Set(kTag, node.left_over * node.left_over / node.whole);
  for (size_t cut = 0; cut < gains.size(); cut += hn::Lanes(kTag)) {
    const auto curvature = hn::LoadU(kTag, node.curvatures + cut);
    const auto passing = hn::NegMulAdd(value, curvature, hn::LoadU(kTag, node.gradients + cut));
    const auto failing = left_over - passing;
    // Sums that are differences can be rounded to less than nothing.
    const auto gain = (passing * (passing / hn::Max(curvature + least, least))) +
                      (failing * (failing / hn::Max(whole - curvature, least)));
    hn::StoreU(hn::LoadU(kTag, &gains[cut]) + (gain - without_cut), kTag, &gains[cut]);
  }
}

void RouteInLanes(const uint8_t* bins, uint8_t low, uint8_t high, uint8_t step,
                  std::span<uint8_t> leaves) {
  const auto route = [&](auto tag, size_t row) HWY_ATTR {
    const auto bin = hn::LoadU(tag, bins + row);
    const auto passes = hn::Eq(bin, hn::Clamp(bin, hn::Set(tag, low), hn::Set(tag, high)));
    hn::StoreU(
        hn::Add(hn::LoadU(tag, &leaves[row]), hn::IfThenElseZero(passes, hn::Set(tag, step))), tag,
        &leaves[row]);
  };
  constexpr hn::ScalableTag<uint8_t> kTag;
  size_t row = 0;
  for (; row + hn::Lanes(kTag) <= leaves.size(); row += hn::Lanes(kTag)) route(kTag, row);
  for (; row < leaves.size(); ++row) route(hn::CappedTag<uint8_t, 1>(), row);
}
// NOLINTEND(misc-use-internal-linkage)

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(AddGainsInLanes);
HWY_EXPORT(RouteInLanes);

void AddGainsOfCuts(const NodeSums& node, float ridge, std::span<float> gains) {
  HWY_DYNAMIC_DISPATCH(AddGainsInLanes)(node, ridge, gains);
}

void RouteRows(const uint8_t* bins, uint8_t low, uint8_t high, uint8_t step,
               std::span<uint8_t> leaves) {
  HWY_DYNAMIC_DISPATCH(RouteInLanes)(bins, low, high, step, leaves);
}

}  // namespace gpserve
#endif
