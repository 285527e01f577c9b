#include "core/trees/booster.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "core/trees/monotone_boosting.h"

namespace gpserve {
namespace {

// However little a row pulls, or an axis has gained, it has this much of the mean one's chance.
constexpr float kEvenShare = 0.4F;
constexpr double kMostSampledAxes = 0.8;
constexpr Index kFewestCuts = 40;  // that are sampled on an axis
constexpr double kMemory = 0.95;   // of an axis's gains, from one tree to the next

// The sums of each leaf's derivatives, over the rows from `first` up to `end`.
void AddToLeaves(const FloatMatrix& derivatives, const std::vector<uint8_t>& leaf_of_row,
                 Index first, Index end, FloatMatrix& sums) {
  const auto add = [&](auto width) {
    for (Index i = first; i < end; ++i) {
      float* sum = sums.data() + (leaf_of_row[static_cast<size_t>(i)] * Index{width});
      const float* own = derivatives.data() + (i * width);
      for (Index k = 0; k < width; ++k) sum[k] += own[k];
    }
  };
  sums.cols() == 2 ? add(std::integral_constant<Index, 2>()) : add(sums.cols());
}

// The sums of the nodes of a level, from those of the leaves.
FloatMatrix OfNodes(const FloatMatrix& of_leaves, Index nodes) {
  FloatMatrix sums = of_leaves.topRows(nodes);
  for (Index first = nodes; first < of_leaves.rows(); first += nodes)
    sums += of_leaves.middleRows(first, nodes);
  return sums;
}

}  // namespace

Booster::Booster(const BinnedRows& binned, const TreeLoss& loss, const BoostingRecipe& recipe,
                 Fold held_out, Random random, int threads, std::span<const int> directions)
    : binned_(binned),
      loss_(loss),
      recipe_(recipe),
      held_out_(held_out),
      job_(std::make_unique<Job>(threads)),
      directions_(directions),
      search_(binned, static_cast<float>(recipe.ridge), recipe.jitter, *job_),
      scores_(loss.Start().replicate(binned.by_row.rows(), 1)),
      derivatives_(scores_.rows(), 2 * loss.outputs()),
      recent_gains_(Vector::Zero(std::ssize(binned.axes))),
      held_out_gains_(recent_gains_) {
  constexpr Index kBlock = 32'768;
  for (Index first = 0; first < scores_.rows(); first += kBlock) {
    const Index count = std::min(kBlock, scores_.rows() - first);
    const Index start = std::clamp<Index>(held_out.first - first, 0, count);
    const Index end = std::clamp<Index>(held_out.first + held_out.count - first, 0, count);
    blocks_.push_back({first, count, {start, end - start}, random});
    random = Random(random.Bits(), /*stream=*/1);
  }
}

void Booster::ForEachBlock(absl::FunctionRef<void(Block&)> task) {
  job_->For(std::ssize(blocks_), [&](Index k) { task(blocks_[static_cast<size_t>(k)]); });
}

// A tree's cuts are chosen for one class, though its leaves serve them all. Classes that pull
// harder get more trees.
Index Booster::ChooseOutput() {
  constexpr Index kAsked = 16;
  if (loss_.outputs() == 1) return 0;
  const Index learned = derivatives_.rows() - held_out_.count;
  Eigen::RowVectorXf pulls = Eigen::RowVectorXf::Zero(loss_.outputs());
  for (Index k = 0; k < kAsked; ++k) {
    const auto row = static_cast<Index>(random().Below(static_cast<size_t>(learned)));
    pulls += derivatives_.row(row < held_out_.first ? row : row + held_out_.count)
                 .head(pulls.size())
                 .cwiseAbs();
  }
  Index output = 0;
  pulls.unaryExpr([&](float pull) { return pull / -std::log(random().Uniform()); })
      .maxCoeff(&output);
  return output;
}

// A row is the likelier to be drawn the harder it pulls, and then counts for that much less.
void Booster::SampleRows(Index output, Block& block) const {
  const auto derivatives = derivatives_.middleRows(block.first, block.count);
  const double share = static_cast<double>(block.count - block.held_out.count) /
                       static_cast<double>(scores_.rows() - held_out_.count);
  if (!(share > 0)) return;
  Eigen::ArrayXf chances = derivatives.col(output).cwiseAbs();
  chances += (kEvenShare * chances.mean()) + 1e-20F;
  chances.segment(block.held_out.first, block.held_out.count).setZero();
  chances = (chances * (static_cast<float>(share * recipe_.sampled_rows) / chances.sum())).min(1);

  auto& [rows, pulls, axes] = block.sample;
  rows.resize(static_cast<size_t>(block.count));
  size_t taken = 0;
  uint64_t bits = 0;
  for (int32_t row = 0; row < chances.size(); ++row) {
    bits = row % 4 == 0 ? block.random.Bits() : bits >> 16U;  // enough for four rows
    rows[taken] = row;
    taken += static_cast<float>(bits & 0xFFFFU) + 0.5F < 0x1p16F * chances[row] ? 1 : 0;
  }
  rows.resize(taken);
  pulls.resize(taken);
  for (Pull* pull = pulls.data(); int32_t& row : rows) {
    *pull++ = {derivatives(row, output) / chances[row],
               derivatives(row, loss_.outputs() + output) / chances[row]};
    row += static_cast<int32_t>(block.first);
  }
}

void Booster::SampleRows(Index output) {
  ForEachBlock([&](Block& block) { SampleRows(output, block); });
  sample_.rows.clear();
  sample_.pulls.clear();
  for (const Block& block : blocks_) {
    sample_.rows.insert(sample_.rows.end(), block.sample.rows.begin(), block.sample.rows.end());
    sample_.pulls.insert(sample_.pulls.end(), block.sample.pulls.begin(), block.sample.pulls.end());
  }
}

// Axes that have gained lately are the likelier to be drawn, so a few useful ones among hundreds
// meet in one tree.
void Booster::SampleAxes() {
  const auto axes = static_cast<double>(recent_gains_.size());
  const double wanted = std::min(recipe_.sampled_axes * std::sqrt(axes), kMostSampledAxes * axes);
  const Eigen::ArrayXd merits = recent_gains_.array() + (kEvenShare * recent_gains_.mean()) + 1e-30;
  // The smallest of exponential waiting times are a sample without replacement.
  std::vector<std::pair<double, Index>> waits;
  for (Index axis = 0; axis < merits.size(); ++axis)
    waits.emplace_back(-std::log(random().Uniform()) / merits[axis], axis);
  const auto last = waits.begin() + static_cast<Index>(std::ceil(wanted));
  std::ranges::nth_element(waits, last - 1);
  const Index most_cuts = std::max(recipe_.sampled_cuts / (last - waits.begin()), kFewestCuts);
  sample_.axes.clear();
  for (const auto& [wait, axis] : std::span(waits.begin(), last)) {
    // Each tree sees other cuts, so the forest has them all.
    const BinnedRows::Axis& all = binned_.axes[static_cast<size_t>(axis)];
    int shift = 0;
    while (all.ordered && std::ssize(all.cuts) >> shift > most_cuts) ++shift;
    const auto phase = static_cast<int>(shift > 0 ? random().Below(size_t{1} << shift) : 0);
    sample_.axes.push_back({axis, shift, phase});
  }
  std::ranges::sort(sample_.axes, {}, &SampledAxis::axis);
}

// The longer the trees go on gaining, the less noise there is to fit, and the bolder they can be.
float Booster::Rate() const {
  const double boldness = std::sqrt(static_cast<double>(trees_.size()) / recipe_.cautious_rounds);
  return static_cast<float>(
      std::max(recipe_.rate, std::min(recipe_.rate * boldness, recipe_.boldest_rate)));
}

void Booster::SumLeaves(Index leaves, Block& block) const {
  const Index start = block.first + block.held_out.first;
  const Index end = start + block.held_out.count;
  block.held_out_sums = block.learned_sums.setZero(leaves, derivatives_.cols());
  AddToLeaves(derivatives_, search_.leaf_of_row(), block.first, start, block.learned_sums);
  AddToLeaves(derivatives_, search_.leaf_of_row(), start, end, block.held_out_sums);
  AddToLeaves(derivatives_, search_.leaf_of_row(), end, block.first + block.count,
              block.learned_sums);
}

// One Newton step from each node to its children, on all the rows that it learns from.
FloatMatrix Booster::FitLeaves(const std::vector<CutSearch::Found>& cuts) {
  const Index k = loss_.outputs();
  ForEachBlock([&](Block& block) { SumLeaves(Index{1} << cuts.size(), block); });
  FloatMatrix& learned = blocks_.front().learned_sums;
  FloatMatrix& held = blocks_.front().held_out_sums;
  for (const Block& block : std::span(blocks_).subspan(1)) {
    learned += block.learned_sums;
    held += block.held_out_sums;
  }

  const auto rate = Rate();
  FloatMatrix values = FloatMatrix::Zero(1, k);
  double gain = 0;
  for (size_t level = 0; level <= cuts.size(); ++level) {
    if (level > 0) values = values.replicate(2, 1).eval();
    const FloatMatrix sums = OfNodes(learned, values.rows());
    const auto curvatures = sums.rightCols(k).array();
    values.array() += (sums.leftCols(k).array() - (curvatures * values.array())) /
                      (curvatures + static_cast<float>(recipe_.ridge));

    const FloatMatrix of_held = OfNodes(held, values.rows());
    const double before = std::exchange(
        gain, rate * (values.array() * (of_held.leftCols(k).array() -
                                        (rate / 2 * of_held.rightCols(k).array() * values.array())))
                         .sum());
    if (level > 0) held_out_gains_[cuts[level - 1].axis] += gain - before;
  }
  if (!directions_.empty()) {
    std::vector<int> of_levels(cuts.size());
    std::ranges::transform(cuts, of_levels.begin(), [&](const CutSearch::Found& found) {
      return directions_[static_cast<size_t>(found.cut.feature)];
    });
    // A leaf without rows may take any value that suits the others.
    const Eigen::ArrayXf weights = learned.col(1).array() + 1e-3F;
    OrderLeaves(of_levels, SpanOf(weights), SpanOf(values));
  }
  return rate * values;
}

void Booster::AddTree() {
  ForEachBlock([&](const Block& block) {
    loss_.Differentiate(block.first, scores_.middleRows(block.first, block.count),
                        derivatives_.middleRows(block.first, block.count));
  });
  SampleRows(ChooseOutput());
  SampleAxes();
  const std::vector<CutSearch::Found> cuts = search_.Grow(sample_, recipe_.depth, random());
  Tree tree{{}, FitLeaves(cuts)};
  recent_gains_ *= kMemory;
  for (const auto& [cut, axis, gain] : cuts) {
    tree.cuts.push_back(cut);
    recent_gains_[axis] += std::max(gain, 0.0);
  }
  ForEachBlock([&](const Block& block) {
    const auto add = [&](auto outputs) {
      const uint8_t* leaf = &search_.leaf_of_row()[static_cast<size_t>(block.first)];
      float* score = &scores_(block.first, 0);
      for (Index i = 0; i < block.count; ++i) {
        for (Index k = 0; k < outputs; ++k)
          *score++ += tree.leaves.data()[(leaf[i] * Index{outputs}) + k];
      }
    };
    loss_.outputs() == 1 ? add(std::integral_constant<Index, 1>()) : add(loss_.outputs());
  });
  trees_.push_back(std::move(tree));
}

}  // namespace gpserve
