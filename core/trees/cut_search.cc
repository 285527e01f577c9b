#include "core/trees/cut_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpserve {

// Adds up the picked rows of each node, and writes them as the sums of the nodes from `into` on.
void CutSearch::Count(const TreeSample& sample, Index nodes, Index into) {
  const Index cells = first_cells_.back();
  const size_t axes = sample.axes.size();
  histogram_.assign(static_cast<size_t>(nodes * cells), {});
  for (const int32_t place : picked_) {
    const int32_t row = sample.rows[static_cast<size_t>(place)];
    const Pull pull = sample.pulls[static_cast<size_t>(place)];
    const uint8_t* bins = &binned_.by_row(row, 0);
    Pull* of_node =
        histogram_.data() + ((leaf_of_row_[static_cast<size_t>(row)] & (nodes - 1)) * cells);
    for (size_t a = 0; a < axes; ++a) of_node[first_cells_[a] + bins[sample.axes[a]]] += pull;
  }
  for (Index node = 0; node < nodes; ++node) {
    const Pull* counted = histogram_.data() + (node * cells);
    float* gradients = &gradients_(into + node, 0);
    float* curvatures = &curvatures_(into + node, 0);
    for (size_t a = 0; a < axes; ++a) {
      const bool ordered = binned_.axes[static_cast<size_t>(sample.axes[a])].ordered;
      Pull above;
      for (Index cell = first_cells_[a + 1] - 1; cell >= first_cells_[a]; --cell) {
        above += counted[cell];
        gradients[cell] = ordered ? above.gradient : counted[cell].gradient;
        curvatures[cell] = ordered ? above.curvature : counted[cell].curvature;
      }
      gradients[first_cells_[a]] = above.gradient;
      curvatures[first_cells_[a]] = above.curvature;
    }
  }
}

// Only the rows on the smaller side of the last cut are counted. The rest are the difference.
void CutSearch::CountChildren(const TreeSample& sample, Index nodes) {
  const size_t rows = sample.rows.size();
  // Those that fail go to the front, and those that pass to the back.
  picked_.resize(rows);
  size_t failed = 0;
  for (size_t place = 0; place < rows; ++place) {
    picked_[failed] = picked_[rows - 1 - (place - failed)] = static_cast<int32_t>(place);
    failed += leaf_of_row_[static_cast<size_t>(sample.rows[place])] < nodes ? 1 : 0;
  }
  const bool few_pass = 2 * failed > rows;
  const auto border = picked_.begin() + static_cast<Index>(failed);
  few_pass ? picked_.erase(picked_.begin(), border) : picked_.erase(border, picked_.end());
  Count(sample, nodes, nodes);

  for (Plane* sums : {&gradients_, &curvatures_}) {
    auto lower = sums->topLeftCorner(nodes, gains_.size());
    auto upper = sums->block(nodes, 0, nodes, gains_.size());
    lower -= upper;
    if (!few_pass) lower.swap(upper);
  }
}

// Settles the node's value, which both its children inherit, and adds what each cut would gain
// beyond that.
void CutSearch::AddGains(Index node, Index nodes) {
  const float* gradients = &gradients_(node, 0);
  const float* curvatures = &curvatures_(node, 0);
  const float ridge = ridge_;
  const float whole = std::max(curvatures[0], 0.0F) + ridge;
  const float value = values_[node] + ((gradients[0] - (curvatures[0] * values_[node])) / whole);
  values_[node] = values_[node + nodes] = value;
  if (curvatures[0] < 1e-4F * ridge) return;

  const float left_over = gradients[0] - (curvatures[0] * value);
  const float without_cut = left_over * left_over / whole;
  float* gains = gains_.data();
  for (Index cell = 0, cells = gains_.size(); cell < cells; ++cell) {
    const float passing = gradients[cell] - (value * curvatures[cell]);
    const float failing = left_over - passing;
    // Sums that are differences can be rounded to less than nothing.
    gains[cell] += (passing * passing / std::max(curvatures[cell] + ridge, ridge)) +
                   (failing * failing / std::max(whole - curvatures[cell], ridge)) - without_cut;
  }
}

std::pair<size_t, Index> CutSearch::BestCut(Random& random) const {
  const auto of_axis = [&](size_t a) {
    return gains_.segment(first_cells_[a] + 1, first_cells_[a + 1] - first_cells_[a] - 1);
  };
  const double most_luck = std::exp(3 * jitter_);
  size_t best = 0;
  double most = -INFINITY;
  for (size_t a = 0; a + 1 < first_cells_.size(); ++a) {
    const double gain = of_axis(a).maxCoeff();
    if (gain * most_luck < most) continue;  // luck is dear to draw
    if (const double lucky = gain * std::exp(jitter_ * random.Normal()); lucky > most) {
      best = a;
      most = lucky;
    }
  }
  Index cut = 0;
  of_axis(best).maxCoeff(&cut);
  return {best, cut};
}

// Rows that pass the cut move up by the number of nodes.
void CutSearch::Route(Index axis, Index cut, Index nodes) {
  const auto low = static_cast<uint8_t>(cut + 1);
  const uint8_t high = binned_.axes[static_cast<size_t>(axis)].ordered ? UINT8_MAX : low;
  const auto step = static_cast<uint8_t>(nodes);
  std::ranges::transform(
      leaf_of_row_, SpanOf(binned_.by_axis.row(axis)), leaf_of_row_.begin(),
      [=](uint8_t leaf, uint8_t bin) {
        return static_cast<uint8_t>(leaf + (bin >= low && bin <= high ? step : 0));
      });
}

std::vector<CutSearch::Found> CutSearch::Grow(const TreeSample& sample, Index depth,
                                              Random& random) {
  const Index leaves = Index{1} << depth;
  first_cells_ = {0};
  for (const Index axis : sample.axes)
    first_cells_.push_back(first_cells_.back() + 1 +
                           std::ssize(binned_.axes[static_cast<size_t>(axis)].cuts));
  const Index cells = first_cells_.back();
  if (cells > gradients_.cols()) {
    gradients_.resize(leaves / 2, Padded(cells));
    curvatures_.resize(leaves / 2, Padded(cells));
  }
  values_.setZero(leaves);
  std::ranges::fill(leaf_of_row_, 0);
  picked_.resize(sample.rows.size());
  std::iota(picked_.begin(), picked_.end(), 0);
  Count(sample, 1, 0);

  std::vector<Found> found;
  for (Index nodes = 1; nodes < leaves; nodes *= 2) {
    gains_.setZero(cells);
    for (Index node = 0; node < nodes; ++node) AddGains(node, nodes);
    const auto [place, cut] = BestCut(random);
    const Index axis = sample.axes[place];
    found.push_back({binned_.axes[static_cast<size_t>(axis)].cuts[static_cast<size_t>(cut)], axis,
                     gains_[first_cells_[place] + 1 + cut]});
    Route(axis, cut, nodes);
    if (2 * nodes < leaves) CountChildren(sample, nodes);
  }
  return found;
}

}  // namespace gpserve
