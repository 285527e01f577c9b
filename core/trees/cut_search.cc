#include "core/trees/cut_search.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/trees/cut_loops.h"

namespace gpserve {

void CutSearch::ForAxes(const TreeSample& sample, absl::FunctionRef<void(size_t, size_t)> task) {
  constexpr size_t kLeastWork = 30'000;  // that is worth waking a thread for
  const size_t axes = sample.axes.size();
  const size_t runs = std::min(
      {1 + (sample.rows.size() * axes / kLeastWork), axes, static_cast<size_t>(job_.threads())});
  job_.For(static_cast<Index>(runs), [&](Index k) {
    const auto run = static_cast<size_t>(k);
    task(axes * run / runs, (axes * (run + 1) / runs) - (axes * run / runs));
  });
}

// Adds all the sampled rows to the histogram, and keeps their bins side by side for later levels.
void CutSearch::CountRoot(const TreeSample& sample, size_t first_axis, size_t axes) {
  uint8_t* next = bins_.data() + (first_axis * sample.rows.size());
  Pull* const histogram = histogram_.data();
  const Index* const first_cells = &first_cells_[first_axis];
  const std::span run = std::span(sample.axes).subspan(first_axis, axes);
  for (const Pull* pull = sample.pulls.data(); const int32_t row : sample.rows) {
    const uint8_t* bins = &binned_.by_row(row, 0);
    const Pull own = *pull++;
    for (const Index* first = first_cells; const SampledAxis& each : run) {
      const int bin = each.CoarseBin(bins[each.axis]);
      histogram[*first++ + bin] += own;
      *next++ = static_cast<uint8_t>(bin);
    }
  }
}

// Picks the rows on the smaller side of the last cut, and returns whether those pass it.
bool CutSearch::PickSmallerSide(const TreeSample& sample, Index nodes) {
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
  return few_pass;
}

// Adds the picked rows to the histogram of their node.
void CutSearch::Count(const TreeSample& sample, Index nodes, size_t first_axis, size_t axes) {
  const Index cells = first_cells_.back();
  const Index* const first_cells = &first_cells_[first_axis];
  const uint8_t* const of_run = bins_.data() + (first_axis * sample.rows.size());
  for (const int32_t place : picked_) {
    const int32_t row = sample.rows[static_cast<size_t>(place)];
    const Pull pull = sample.pulls[static_cast<size_t>(place)];
    const uint8_t* bins = of_run + (static_cast<size_t>(place) * axes);
    Pull* of_node =
        histogram_.data() + ((leaf_of_row_[static_cast<size_t>(row)] & (nodes - 1)) * cells);
    for (size_t a = 0; a < axes; ++a) of_node[first_cells[a] + bins[a]] += pull;
  }
}

// Empties the histogram of one node into the sums of another.
void CutSearch::Accumulate(const TreeSample& sample, Index node, Index into) {
  Pull* counted = histogram_.data() + (node * first_cells_.back());
  float* gradients = &gradients_(into, 0);
  float* curvatures = &curvatures_(into, 0);
  for (size_t a = 0; a < sample.axes.size(); ++a) {
    const bool ordered = binned_.axes[static_cast<size_t>(sample.axes[a].axis)].ordered;
    Pull above;
    for (Index cell = first_cells_[a + 1] - 1; cell >= first_cells_[a]; --cell) {
      above += counted[cell];
      gradients[cell] = ordered ? above.gradient : counted[cell].gradient;
      curvatures[cell] = ordered ? above.curvature : counted[cell].curvature;
    }
    gradients[first_cells_[a]] = above.gradient;
    curvatures[first_cells_[a]] = above.curvature;
  }
  std::fill_n(counted, first_cells_.back(), Pull());
}

// Settles the value of one of so many nodes, which both its children inherit, and adds what each
// cut would gain beyond that.
void CutSearch::AddGains(Index node, Index nodes) {
  const float gradient = gradients_(node, 0);
  const float curvature = curvatures_(node, 0);
  const float whole = std::max(curvature, 0.0F) + ridge_;
  const float value = values_[node] + ((gradient - (curvature * values_[node])) / whole);
  values_[node] = values_[node + nodes] = value;
  if (curvature < 1e-4F * ridge_) return;
  AddGainsOfCuts(
      {&gradients_(node, 0), &curvatures_(node, 0), value, gradient - (curvature * value), whole},
      ridge_, SpanOf(gains_));
}

// Only the rows on the smaller side of the last cut are counted. The rest are the difference. Each
// pair of children is scored while its sums are in cache.
void CutSearch::ScoreChildren(const TreeSample& sample, Index nodes) {
  const bool few_pass = PickSmallerSide(sample, nodes);
  ForAxes(sample, [&](size_t first, size_t count) { Count(sample, nodes, first, count); });
  gains_.setZero();
  for (Index node = 0; node < nodes; ++node) {
    Accumulate(sample, node, node + nodes);
    for (Plane* sums : {&gradients_, &curvatures_}) {
      auto failing = sums->row(node).head(first_cells_.back());
      auto passing = sums->row(node + nodes).head(first_cells_.back());
      failing -= passing;
      if (!few_pass) failing.swap(passing);
    }
    AddGains(node, 2 * nodes);
    AddGains(node + nodes, 2 * nodes);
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
  RouteRows(&binned_.by_axis(axis, 0), low, high, static_cast<uint8_t>(nodes), leaf_of_row_);
}

std::vector<CutSearch::Found> CutSearch::Grow(const TreeSample& sample, Index depth,
                                              Random& random) {
  const Index leaves = Index{1} << depth;
  first_cells_ = {0};
  for (const SampledAxis& each : sample.axes) {
    const size_t last_bin = binned_.axes[static_cast<size_t>(each.axis)].cuts.size();
    first_cells_.push_back(first_cells_.back() + 1 + each.CoarseBin(static_cast<int>(last_bin)));
  }
  const Index cells = first_cells_.back();
  if (cells > gradients_.cols()) {
    gradients_.setZero(leaves / 2, Padded(cells));
    curvatures_.setZero(leaves / 2, Padded(cells));
    histogram_.resize(static_cast<size_t>(std::max<Index>(leaves / 4, 1) * Padded(cells)));
  }
  gains_.setZero(Padded(cells));
  values_.setZero(leaves);
  std::ranges::fill(leaf_of_row_, 0);
  bins_.resize(sample.rows.size() * sample.axes.size());
  ForAxes(sample, [&](size_t first, size_t count) { CountRoot(sample, first, count); });
  Accumulate(sample, 0, 0);
  AddGains(0, 1);

  std::vector<Found> found;
  for (Index nodes = 1; nodes < leaves; nodes *= 2) {
    const auto [place, coarse_cut] = BestCut(random);
    const Index axis = sample.axes[place].axis;
    const Index cut = sample.axes[place].FineCut(coarse_cut);
    found.push_back({binned_.axes[static_cast<size_t>(axis)].cuts[static_cast<size_t>(cut)], axis,
                     gains_[first_cells_[place] + 1 + coarse_cut]});
    Route(axis, cut, nodes);
    if (2 * nodes < leaves) ScoreChildren(sample, nodes);
  }
  return found;
}

}  // namespace gpserve
