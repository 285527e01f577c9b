#include "core/trees/descent.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/trees/descent.cc"
#include "hwy/foreach_target.h"
// This header must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// NOLINTNEXTLINE(misc-use-internal-linkage): HWY_EXPORT names it from outside
void DescendInLanes(const float* row, Rows<const int32_t> features, Rows<const float> thresholds,
                    int32_t* leaves) {
  constexpr hn::ScalableTag<float> kFloats;
  constexpr hn::ScalableTag<int32_t> kIntegers;
  for (Index tree = 0; tree < features.width; tree += static_cast<Index>(hn::Lanes(kFloats))) {
    auto leaf = hn::Zero(kIntegers);
    for (Index level = features.count - 1; level >= 0; --level) {
      const auto values =
          hn::GatherIndex(kFloats, row, hn::LoadU(kIntegers, features[level] + tree));
      const auto above =
          hn::RebindMask(kIntegers, hn::Gt(values, hn::LoadU(kFloats, thresholds[level] + tree)));
      leaf = hn::Sub(hn::Add(leaf, leaf), hn::VecFromMask(kIntegers, above));  // true is -1
    }
    hn::StoreU(leaf, kIntegers, leaves + tree);
  }
}

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(DescendInLanes);

void Descend(const float* row, Rows<const int32_t> features, Rows<const float> thresholds,
             int32_t* leaves) {
  HWY_DYNAMIC_DISPATCH(DescendInLanes)(row, features, thresholds, leaves);
}

}  // namespace gpserve
#endif
