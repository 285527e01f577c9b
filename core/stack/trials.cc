#include "core/stack/trials.h"

#include <algorithm>
#include <cmath>

#include "core/data/folds.h"
#include "core/train/warm_start.h"

namespace gpserve {
namespace {

constexpr size_t kMostTested = 2000;  // in one split
constexpr int kFolds = 5;

struct Split {
  std::vector<Index> train;
  std::vector<Index> test;
};

// Each origin forecasts the next tenth of the rows. The latest comes first.
std::vector<Split> SplitForward(const TrainingSet& set, int count) {
  const Sample times(set.Weighted(
      Vector::NullaryExpr(set.rows(), [&](Index i) { return set.structure.OfRow(i).time; })));
  std::vector<Split> splits;
  for (double end = times.maximum(); std::ssize(splits) < count && end > times.minimum();) {
    const double before =
        std::prev(std::ranges::lower_bound(times.values(), end, {}, &WeightedValue::value))->value;
    const double origin =
        std::min(times.Quantile(0.9 - (0.1 * static_cast<double>(splits.size()))), before);
    Split& split = splits.emplace_back();
    for (Index i = 0; const RowContext& row_context : set.structure.row_contexts) {
      if (row_context.time <= end)
        (row_context.time <= origin ? split.train : split.test).push_back(i);
      ++i;
    }
    end = origin;
  }
  return splits;
}

std::vector<Split> SplitIntoFolds(const TrainingSet& set, int count, Random& random) {
  const std::vector<Piece> pieces = set.structure.groups > 0
                                        ? DealGroupsIntoFolds(set.structure.row_contexts, kFolds)
                                        : DealIntoFolds(Vector::Ones(set.rows()), kFolds, random);
  std::vector<Split> splits(static_cast<size_t>(count));
  for (int fold = 0; Split & split : splits) {
    for (const Piece& piece : pieces)
      (piece.fold == fold ? split.test : split.train).push_back(piece.row);
    ++fold;
  }
  return splits;
}

}  // namespace

std::optional<Trial> TryApart(const TrainingSet& set, FitAndScoreRivals fit_and_score,
                              FitContext context) {
  const int count = context.recipe.structure.trials;
  std::vector<Split> splits = context.options().time.empty()
                                  ? SplitIntoFolds(set, count, context.random)
                                  : SplitForward(set, std::min(count, 3));
  const WarmStart::Suspension suspension(context.warm_start);
  const Job::Stage validating(context.job, "validating", 1);
  std::vector<Index> tested;
  Matrix scores;
  for (size_t left = splits.size(); auto& [train, test] : splits) {
    const Job::Stage stage(context.job, "validating", 1.0 / static_cast<double>(left--));
    test.resize(std::min(test.size(), kMostTested));
    if (test.empty() || train.size() < 3 ||
        set.targets(train).minCoeff() == set.targets(train).maxCoeff() || !context.job.CanAfford(0))
      continue;
    try {
      const Matrix own = fit_and_score(set.WithRows(train), set.WithRows(test));
      scores.conservativeResize(scores.rows() + own.rows(), own.cols());
      scores.bottomRows(own.rows()) = own;
      tested.insert(tested.end(), test.begin(), test.end());
    } catch (const Failure& failure) {
      if (!absl::IsFailedPrecondition(failure.status())) throw;
    }
  }
  if (tested.empty()) return std::nullopt;
  return Trial{set.WithRows(tested), std::move(scores)};
}

}  // namespace gpserve
