#include "core/trees/descent.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/trees/descent.cc"
#include "hwy/foreach_target.h"
// This header must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kIntegers;
constexpr auto kLanes = static_cast<Index>(hn::MaxLanes(kFloats));
// So many rows pass through so many trees before the next, whose leaves then stay in cache.
constexpr Index kRows = 2 * kPadding;
constexpr Index kTrees = 4 * kPadding;

// The leaf that each row reaches in each tree.
struct Reached {
  const int32_t* leaves;
  Index row_stride;
  Index tree_stride;
};

template <typename Integers, typename Floats>
HWY_INLINE Integers StepDown(Integers leaf, Floats values, Floats thresholds) {
  const auto above = hn::RebindMask(kIntegers, hn::Gt(values, thresholds));
  return hn::Sub(hn::Add(leaf, leaf), hn::VecFromMask(kIntegers, above));  // true is -1
}

// Each lane has a tree. A gather is slow, so a short row is held in two vectors instead.
Reached DescendByTree(const TreeArrays& arrays, Index first, Index trees, Rows<const float> x,
                      int32_t* leaves) {
  const auto lanes = hn::Set(kIntegers, kLanes);
  for (Index i = 0; i < x.count; ++i) {
    const bool is_short = x.width <= 2 * kLanes;
    std::array<float, 2 * kLanes> padded{};
    std::copy_n(x[i], is_short ? x.width : 0, padded.begin());
    const auto low = hn::LoadU(kFloats, padded.data());
    const auto high = hn::LoadU(kFloats, padded.data() + kLanes);
    for (Index tree = 0; tree < trees; tree += kLanes) {
      auto leaf = hn::Zero(kIntegers);
      for (Index level = arrays.features.count - 1; level >= 0; --level) {
        const auto features = hn::LoadU(kIntegers, arrays.features[level] + first + tree);
        const auto within =
            hn::IndicesFromVec(kFloats, hn::And(features, hn::Set(kIntegers, kLanes - 1)));
        const auto values = is_short
                                ? hn::IfThenElse(hn::RebindMask(kFloats, hn::Lt(features, lanes)),
                                                 hn::TableLookupLanes(low, within),
                                                 hn::TableLookupLanes(high, within))
                                : hn::GatherIndex(kFloats, x[i], features);
        leaf = StepDown(leaf, values, hn::LoadU(kFloats, arrays.thresholds[level] + first + tree));
      }
      hn::StoreU(leaf, kIntegers, leaves + (i * kTrees) + tree);
    }
  }
  return {leaves, kTrees, 1};
}

// Each lane has a row. `columns` has kRows values of each feature in turn.
Reached DescendByRow(const TreeArrays& arrays, Index first, Index trees, const float* columns,
                     Index rows, int32_t* leaves) {
  for (Index tree = 0; tree < trees; ++tree) {
    for (Index i = 0; i < rows; i += 2 * kLanes) {
      auto left = hn::Zero(kIntegers);
      auto right = left;
      for (Index level = arrays.features.count - 1; level >= 0; --level) {
        const float* values = columns + (arrays.features[level][first + tree] * kRows) + i;
        const auto threshold = hn::Set(kFloats, arrays.thresholds[level][first + tree]);
        left = StepDown(left, hn::LoadU(kFloats, values), threshold);
        right = StepDown(right, hn::LoadU(kFloats, values + kLanes), threshold);
      }
      hn::StoreU(left, kIntegers, leaves + (tree * kRows) + i);
      hn::StoreU(right, kIntegers, leaves + (tree * kRows) + i + kLanes);
    }
  }
  return {leaves, 1, kRows};
}

// The levels whose answers choose a lane. Any higher ones choose a vector.
constexpr int kLaneLevels = std::countr_zero(static_cast<size_t>(kLanes));

// The leaves that rows reach, among the 2^kLevels at `leaves`.
template <int kLevels, typename Indices, typename Passes>
HWY_INLINE hn::Vec<decltype(kFloats)> LookUp(const float* leaves, Indices lanes,
                                             const Passes& passes) {
  if constexpr (kLevels == kLaneLevels) {
    return hn::TableLookupLanes(hn::LoadU(kFloats, leaves), lanes);
  } else {
    return hn::IfThenElse(passes(kLevels - 1),
                          LookUp<kLevels - 1>(leaves + (1U << (kLevels - 1U)), lanes, passes),
                          LookUp<kLevels - 1>(leaves, lanes, passes));
  }
}

// As DescendByRow and AddLeaves together, for trees of one output whose leaves fit in a few
// vectors.
template <int kDepth>
void AddLeavesByRow(const TreeArrays& arrays, Index first, Index trees, const float* columns,
                    Rows<float> sums) {
  alignas(64) std::array<float, kRows> totals{};
  for (Index tree = first; tree < first + trees; ++tree) {
    std::array<const float*, kDepth> values{};
    std::array<float, kDepth> thresholds{};
#pragma GCC unroll 8
    for (int level = 0; level < kDepth; ++level) {
      values[level] = columns + (arrays.features[level][tree] * kRows);
      thresholds[level] = arrays.thresholds[level][tree];
    }
    for (Index i = 0; i < sums.count; i += kLanes) {
      const auto passes = [&](int level) HWY_ATTR {
        return hn::Gt(hn::LoadU(kFloats, values[level] + i), hn::Set(kFloats, thresholds[level]));
      };
      auto lane = hn::Zero(kIntegers);
#pragma GCC unroll 8
      for (int level = 0; level < kLaneLevels; ++level) {
        lane = hn::IfThenElse(hn::RebindMask(kIntegers, passes(level)),
                              hn::Or(lane, hn::Set(kIntegers, 1 << level)), lane);
      }
      const auto leaves =
          LookUp<kDepth>(arrays.leaves[tree << kDepth], hn::IndicesFromVec(kFloats, lane), passes);
      hn::Store(hn::Add(hn::Load(kFloats, &totals[i]), leaves), kFloats, &totals[i]);
    }
  }
  for (Index i = 0; i < sums.count; ++i) *sums[i] += totals[i];
}

// By their depth beyond kLaneLevels.
constexpr std::array kAddLeavesByRow = {
    &AddLeavesByRow<kLaneLevels>, &AddLeavesByRow<kLaneLevels + 1>,
    &AddLeavesByRow<kLaneLevels + 2>, &AddLeavesByRow<kLaneLevels + 3>};

// Each row's sum is made in the order of the trees. Several rows at once hide the wait for each
// addition.
template <Index kAtOnce, size_t kWidth>
HWY_INLINE void AddLeaves(const TreeArrays& arrays, Index first, Index trees, Reached reached,
                          Index row, Index output, Rows<float> sums) {
  constexpr hn::CappedTag<float, kWidth> kTag;
  const Index depth = arrays.features.count;
  // Not a std::array, whose constructor is compiled for another target and cannot make NEON's.
  hn::Vec<decltype(kTag)> totals[kAtOnce];
#pragma GCC unroll 8
  for (Index i = 0; i < kAtOnce; ++i) totals[i] = hn::Zero(kTag);
  for (Index tree = 0; tree < trees; ++tree) {
    const float* own = arrays.leaves[(first + tree) << depth] + output;
    const int32_t* leaves =
        reached.leaves + (tree * reached.tree_stride) + (row * reached.row_stride);
#pragma GCC unroll 8
    for (Index i = 0; i < kAtOnce; ++i) {
      const Index leaf = leaves[i * reached.row_stride];
      totals[i] = hn::Add(
          totals[i], hn::LoadU(kTag, own + (kWidth == 1 ? leaf : leaf * arrays.leaves.stride)));
    }
  }
  for (Index i = 0; i < kAtOnce; ++i) {
    std::array<float, hn::MaxLanes(kTag)> values{};
    hn::StoreU(totals[i], kTag, values.data());
    for (Index k = 0; k < std::min(std::ssize(values), sums.width - output); ++k)
      sums[row + i][output + k] += values[k];
  }
}

template <size_t kWidth>
void AddAllLeaves(const TreeArrays& arrays, Index first, Index trees, Reached reached,
                  Rows<float> sums) {
  constexpr auto kStep = static_cast<Index>(hn::MaxLanes(hn::CappedTag<float, kWidth>()));
  for (Index output = 0; output < sums.width; output += kStep) {
    Index row = 0;
    for (; row + 8 <= sums.count; row += 8)
      AddLeaves<8, kWidth>(arrays, first, trees, reached, row, output, sums);
    for (; row < sums.count; ++row)
      AddLeaves<1, kWidth>(arrays, first, trees, reached, row, output, sums);
  }
}

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): HWY_EXPORT names it from outside
void SumLeavesInLanes(const TreeArrays& arrays, Rows<const float> x, Rows<float> sums) {
  constexpr Index kFewRows = 8;
  std::array<int32_t, kRows * kTrees>
      leaves;  // NOLINT(cppcoreguidelines-pro-type-member-init): one row must not pay to clear it
  std::vector<float> columns(x.count > kFewRows ? kRows * x.width : 0);
  for (Index top = 0; top < x.count; top += kRows) {
    const Rows<const float> rows{x[top], std::min(kRows, x.count - top), x.width, x.stride};
    const Rows<float> own{sums[top], rows.count, sums.width, sums.stride};
    const bool many = rows.count > kFewRows;
    for (Index i = 0; i < rows.count; ++i) {
      std::fill_n(own[i], own.width, 0);
      for (Index j = 0; many && j < x.width; ++j) columns[(j * kRows) + i] = rows[i][j];
    }
    for (Index first = 0; first < arrays.features.width; first += kTrees) {
      const Index trees = std::min(kTrees, arrays.features.width - first);
      if (const auto beyond = static_cast<size_t>(arrays.features.count - kLaneLevels);
          many && sums.width == 1 && beyond < kAddLeavesByRow.size()) {
        kAddLeavesByRow[beyond](arrays, first, trees, columns.data(), own);
        continue;
      }
      const Reached reached =
          many ? DescendByRow(arrays, first, trees, columns.data(), rows.count, leaves.data())
               : DescendByTree(arrays, first, trees, rows, leaves.data());
      const auto add = sums.width == 1   ? AddAllLeaves<1>
                       : sums.width <= 8 ? AddAllLeaves<8>
                                         : AddAllLeaves<16>;
      add(arrays, first, trees, reached, own);
    }
  }
}

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(SumLeavesInLanes);

void SumLeaves(const TreeArrays& arrays, Rows<const float> x, Rows<float> sums) {
  HWY_DYNAMIC_DISPATCH(SumLeavesInLanes)(arrays, x, sums);
}

}  // namespace gpserve
#endif
