#include "core/data/fold_plan.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "core/data/sample.h"

namespace gpserve {
namespace {

// How many of so many observations fall into each fold.
Vector DealObservations(double count, int folds, Random& random) {
  constexpr double kMostDealtSingly = 200;
  const double mean = count / folds;
  if (count > kMostDealtSingly)
    return (mean + (std::sqrt(mean) * Normals(folds, 1, random).array())).max(1);
  Vector dealt = Vector::Zero(folds);
  for (int k = 1; k <= count; ++k)
    ++dealt[static_cast<Index>(random.Below(static_cast<size_t>(folds)))];
  return dealt;
}

}  // namespace

FoldPlan FoldPlan::Of(const TrainingSet& set, RowKind kind, int folds, Index scored_rows,
                      Random& random) {
  scored_rows = std::min(scored_rows, set.rows());
  if (kind == RowKind::kLater)
    return Forward(set.OfContexts(&RowContext::time), set.weights, folds, scored_rows);
  if (kind == RowKind::kLikeTraining)
    return Deal(set.counts, set.clusters, folds, scored_rows, random);
  Clusters groups;
  for (const RowContext& row : set.structure.row_contexts) groups.push_back(row.group);
  return Deal(set.counts, std::move(groups), folds, scored_rows, random);
}

FoldPlan FoldPlan::Deal(const Vector& counts, Clusters clusters, int folds, Index scored_rows,
                        Random& random) {
  FoldPlan plan{.folds = folds, .scored_rows = scored_rows, .clusters = std::move(clusters)};
  absl::flat_hash_map<Index, int> fold_of_cluster;
  for (Index row = 0, dealt = 0; row < counts.size(); ++row) {
    const Index cluster = plan.clusters.empty() ? kAlone : plan.clusters[static_cast<size_t>(row)];
    if (const auto known = fold_of_cluster.find(cluster); known != fold_of_cluster.end()) {
      plan.pieces.push_back({row, known->second});
    } else if (row >= scored_rows) {
      plan.pieces.push_back({row, kNever});
    } else if (cluster != kAlone || counts[row] < 2) {
      plan.pieces.push_back({row, static_cast<int>(dealt++ % folds)});
      if (cluster != kAlone) fold_of_cluster[cluster] = plan.pieces.back().fold;
    } else {
      const Vector parts = DealObservations(counts[row], folds, random);
      for (int fold = 0; fold < folds; ++fold) {
        if (parts[fold] > 0) plan.pieces.push_back({row, fold, parts[fold] / parts.sum()});
      }
    }
  }
  return plan;
}

FoldPlan FoldPlan::Forward(const Vector& times, const Vector& weights, int folds,
                           Index scored_rows) {
  constexpr Index kFewestTimes = 10;  // whose errors can say how much errors vary
  std::vector<WeightedValue> known;
  for (Index i = 0; i < times.size(); ++i) {
    if (!std::isnan(times[i])) known.push_back({times[i], weights[i]});
  }
  const Sample sample(std::move(known));
  const auto rank_of = [&](double time) {
    return std::ranges::lower_bound(sample.values(), time, {}, &WeightedValue::value) -
           sample.values().begin();
  };
  // The rank of the last time that each fold is forecast from.
  std::vector<Index> origins;
  for (Index end = std::ssize(sample.values()) - 1; std::ssize(origins) < folds && end > 0;) {
    end = std::min(rank_of(sample.Quantile(0.9 - (0.1 * static_cast<double>(origins.size())))),
                   end - 1);
    origins.push_back(end);
  }
  FoldPlan plan{
      .folds = static_cast<int>(origins.size()), .scored_rows = scored_rows, .forward = true};
  for (Index row = 0; row < times.size(); ++row) {
    const Index rank = std::isnan(times[row]) ? 0 : rank_of(times[row]);
    const auto origin = std::ranges::find_if(origins, [&](Index each) { return each < rank; });
    plan.pieces.push_back(
        {row, origin == origins.end() ? kNever : static_cast<int>(origin - origins.begin())});
    plan.clusters.push_back(rank);
  }
  if (origins.empty() || std::ssize(sample.values()) - origins.back() <= kFewestTimes)
    plan.clusters.clear();
  return plan;
}

std::vector<Piece> FoldPlan::Train(int fold) const {
  std::vector<Piece> train;
  for (const Piece& piece : pieces) {
    if (piece.fold == fold || (forward && piece.fold != kNever && piece.fold < fold)) continue;
    if (train.empty() || train.back().row != piece.row) train.push_back({piece.row, kNever, 0});
    train.back().share += piece.share;
  }
  return train;
}

std::vector<Piece> FoldPlan::Test(int fold) const {
  std::vector<Piece> test;
  std::ranges::copy_if(pieces, std::back_inserter(test), [&](const Piece& piece) {
    return piece.fold == fold && piece.row < scored_rows;
  });
  return test;
}

}  // namespace gpserve
