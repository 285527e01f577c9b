#include "core/predict/pareto_front.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpserve {
namespace {

// With many goals their number explodes. Runs that come after so many boxes are left out.
constexpr size_t kMostBoxes = 2000;
constexpr double kMargin = 0.1;
constexpr double kProbable = 0.5;

}  // namespace

ParetoFront::ParetoFront(std::span<const Aim> aims, const std::vector<Assessment>& runs)
    : aims_(aims),
      goals_(static_cast<size_t>(std::ranges::count_if(aims, IsSearch, &Aim::goal))),
      boxes_{{std::vector<size_t>(goals_, 1), std::vector<size_t>(goals_, 0)}} {
  Matrix heights(runs.size(), goals_);
  std::vector<Index> feasible;
  for (Index i = 0; const Assessment& run : runs) {
    if (run.Chance(aims) >= kProbable) feasible.push_back(i);
    heights.row(i++) = HeightsOf(run).transpose();
  }
  std::vector<Index> front;
  for (const Index i : feasible) {
    const auto beats = [&](Index a, Index b) {
      return (heights.row(a) - heights.row(b)).minCoeff() >= 0;
    };
    if (std::ranges::any_of(front, [&](Index other) { return beats(other, i); })) continue;
    std::erase_if(front, [&](Index other) { return beats(i, other); });
    front.push_back(i);
  }
  // Volume counts from a little below the front, so that its ends are worth extending. Until a run
  // meets the requirements, it counts from below them all.
  const Matrix best =
      front.empty() ? heights : Matrix(heights(front, Eigen::seqN(0, heights.cols())));
  const Vector spreads = ColumnVariances(heights).cwiseSqrt();
  for (Index k = 0; k < heights.cols(); ++k) {
    const double least = best.col(k).minCoeff();
    edges_.push_back({INFINITY, least - (kMargin * (best.col(k).maxCoeff() - least + spreads[k]))});
  }
  for (const Index i : front) Add(runs[static_cast<size_t>(i)]);
}

Eigen::ArrayXd ParetoFront::HeightsOf(const Assessment& run) const {
  Eigen::ArrayXd heights(goals_);
  for (size_t k = 0; double& height : heights) {
    height = aims_[k].direction() * run.prospects[k].mean;
    ++k;
  }
  return heights;
}

void ParetoFront::Add(const Assessment& run) {
  const Eigen::ArrayXd heights = HeightsOf(run);
  const auto is_cut = [&](const Box& box) {
    for (size_t k = 0; const double height : heights) {
      if (!(height > edges_[k][box.low[k]])) return false;
      ++k;
    }
    return true;
  };
  if (boxes_.size() > kMostBoxes || run.Chance(aims_) < kProbable ||
      std::ranges::none_of(boxes_, is_cut))
    return;
  const size_t edge = edges_.front().size();
  for (size_t k = 0; const double height : heights) edges_[k++].push_back(height);
  for (Box& box : std::exchange(boxes_, {})) {
    if (!is_cut(box)) {
      boxes_.push_back(std::move(box));
      continue;
    }
    // Slice off what lies above the run in each goal in turn. What is left then is dominated.
    for (size_t k = 0; k < goals_; ++k) {
      if (edges_[k][edge] >= edges_[k][box.high[k]]) continue;
      boxes_.emplace_back(box).low[k] = edge;
      box.high[k] = edge;
    }
  }
}

double ParetoFront::ExpectedGain(const Assessment& candidate) const {
  const size_t edges = edges_.front().size();
  absl::InlinedVector<double, 128> beyond(goals_ * edges);  // the expected height above each edge
  for (size_t k = 0; k < goals_; ++k) {
    const Prospect& own = candidate.prospects[k];
    const double direction = aims_[k].direction();
    for (size_t edge = 1; edge < edges; ++edge)
      beyond[(k * edges) + edge] =
          aims_[k].objective->Improvement(own.mean, own.sd, direction * edges_[k][edge], direction);
  }
  double gain = 0;
  for (const auto& [low, high] : boxes_) {
    double volume = 1;
    for (size_t k = 0; k < goals_; ++k)
      volume *= std::max(beyond[(k * edges) + low[k]] - beyond[(k * edges) + high[k]], 0.0);
    gain += volume;
  }
  return gain;
}

}  // namespace gpserve
