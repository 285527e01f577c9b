#include "core/data/fold_plan.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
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

// Cuts the times into so many stretches of about equal weight, and returns each row's.
Clusters StretchesOf(const Vector& times, const Vector& weights, int count) {
  const Vector known = times.array().isNaN().select(-INFINITY, times);
  Clusters stretches(static_cast<size_t>(times.size()));
  const double total = weights.sum();
  double passed = 0;
  double last = NAN;
  Index stretch = 0;
  for (const Index i : OrderOf(known)) {
    if (std::exchange(last, known[i]) != known[i])
      stretch = static_cast<Index>(count * passed / total);
    stretches[static_cast<size_t>(i)] = stretch;
    passed += weights[i];
  }
  return stretches;
}

// Keeps the latest rows, and even runs of earlier ones, so that rows have neighbours as near as
// ever.
void Thin(const std::vector<Index>& places, Index most, std::vector<Piece>& pieces) {
  constexpr Index kRuns = 40;
  const Index n = std::ssize(pieces);
  if (n <= most) return;
  const Index latest = most / 3;
  const double share = static_cast<double>(most - latest) / static_cast<double>(n - latest);
  std::erase_if(pieces, [&](const Piece& piece) {
    const Index place = places[static_cast<size_t>(piece.row)];
    const Index run = place / (1 + (most / kRuns));
    return place < n - latest &&
           std::fmod(static_cast<double>(run) * std::numbers::phi, 1.0) >= share;
  });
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
  constexpr double kShareOfAFold = 1.0 / 7;
  constexpr int kStretches = 70;
  constexpr size_t kFewestStretches = 5;  // whose errors can say how much errors vary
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
    end = std::min(
        rank_of(sample.Quantile(1 - (kShareOfAFold * static_cast<double>(origins.size() + 1)))),
        end - 1);
    origins.push_back(end);
  }
  FoldPlan plan{.folds = static_cast<int>(origins.size()),
                .scored_rows = scored_rows,
                .forward = true,
                .clusters = StretchesOf(times, weights, kStretches)};
  absl::flat_hash_set<Index> scored;
  for (Index row = 0; row < times.size(); ++row) {
    const Index rank = std::isnan(times[row]) ? 0 : rank_of(times[row]);
    const auto origin = std::ranges::find_if(origins, [&](Index each) { return each < rank; });
    plan.pieces.push_back(
        {row, origin == origins.end() ? kNever : static_cast<int>(origin - origins.begin())});
    if (origin != origins.end()) scored.insert(plan.clusters[static_cast<size_t>(row)]);
  }
  if (scored.size() < kFewestStretches) plan.clusters.clear();
  // A few rows of a new year could say anything.
  const Index later = times.size() - std::ranges::count(plan.pieces, kNever, &Piece::fold);
  if (later < std::min<Index>(30, times.size() / 20)) plan.folds = 0;
  plan.places.resize(plan.pieces.size());
  for (Index place = 0;
       const Index row : OrderOf(Vector(times.array().isNaN().select(-INFINITY, times))))
    plan.places[static_cast<size_t>(row)] = place++;
  return plan;
}

FoldPlan FoldPlan::Blocked(const TrainingSet& set, int folds, Index scored_rows, Random& random) {
  constexpr int kStretchesOfAFold = 2;
  Clusters stretches =
      StretchesOf(set.OfContexts(&RowContext::time), set.weights, kStretchesOfAFold * folds);
  const bool enough =
      std::ssize(absl::flat_hash_set<Index>(stretches.begin(), stretches.end())) >= folds;
  if (!enough) stretches = set.clusters;
  return Deal(set.counts, std::move(stretches), folds, scored_rows, random);
}

std::vector<Piece> FoldPlan::Train(int fold) const {
  std::vector<Piece> train;
  for (const Piece& piece : pieces) {
    if (piece.fold == fold || (forward && piece.fold != kNever && piece.fold < fold)) continue;
    if (train.empty() || train.back().row != piece.row) train.push_back({piece.row, kNever, 0});
    train.back().share += piece.share;
  }
  Thin(places, most_learned, train);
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
