#include "core/stack/validation.h"

#include <algorithm>
#include <cmath>

#include "core/data/folds.h"
#include "core/train/warm_start.h"

namespace gpserve {

std::optional<Vector> CrossValidate(const TrainingSet& set, FitAndScore fit_and_score,
                                    FitContext context) {
  const ValidationRecipe& recipe = context.recipe.validation;
  const Index scored = std::min(recipe.scored_rows, set.rows());
  // The rows that are never scored are in every fit, so a larger table needs fewer fits.
  const auto folds = static_cast<int>(((recipe.folds * scored) + set.rows() - 1) / set.rows());
  const std::vector<Piece> pieces = DealIntoFolds(set.counts.head(scored), folds, context.random);
  const WarmStart::Suspension suspension(context.warm_start);
  const Job::Stage validating(context.job, "validating", 0.6);
  Vector scores = Vector::Zero(scored);
  for (int fold = 0; fold < folds; ++fold) {
    if (!context.job.CanAfford(0)) return std::nullopt;
    const Job::Stage stage(context.job, "validating", 1.0 / (folds - fold));
    Vector left = Vector::Ones(set.rows());
    std::vector<Index> tested;
    for (const Piece& piece : pieces) {
      if (piece.fold != fold) continue;
      left[piece.row] -= piece.share;
      tested.push_back(piece.row);
    }
    if (tested.empty()) continue;
    std::vector<Index> trained;
    for (Index i = 0; i < set.rows(); ++i) {
      if (left[i] > 0) trained.push_back(i);
    }
    TrainingSet train = set.WithRows(trained);
    train.weights.array() *= left(trained).array();
    train.counts.array() *= left(trained).array();
    if (trained.size() < 2 || train.targets.minCoeff() == train.targets.maxCoeff())
      return std::nullopt;
    try {
      scores(tested) += (1 - left(tested).array())
                            .matrix()
                            .cwiseProduct(fit_and_score(train, set.WithRows(tested)));
    } catch (const Failure& failure) {
      if (absl::IsFailedPrecondition(failure.status())) return std::nullopt;
      throw;
    }
  }
  return scores;
}

Gain::Gain(const TrainingSet& set, const Vector& scores, const Vector& rival) {
  const Index n = std::min(scores.size(), rival.size());
  const Vector gains = scores.head(n) - rival.head(n);
  mean = set.Mean(gains);
  const auto weights = set.weights.head(n).array();
  observations =
      weights.sum() * weights.sum() / (weights.square() / set.counts.head(n).array()).sum();
  error = std::sqrt(set.Mean((gains.array() - mean).square()) / observations);
}

std::vector<Index> ScreenedFeatures(const TrainingSet& set, Index classes) {
  std::vector<size_t> columns;
  for (const Index j : Screen(set, ResponsesOf(set, classes)).features)
    columns.push_back(set.column_of_feature[static_cast<size_t>(j)]);
  for (Index j = 0; const size_t column : set.column_of_feature) {
    if (set.fine_lengths[j++] > 0) columns.push_back(column);
  }
  std::vector<Index> features;
  for (Index j = 0; j < set.dimensions(); ++j) {
    if (std::ranges::count(columns, set.column_of_feature[static_cast<size_t>(j)]) > 0)
      features.push_back(j);
  }
  return features;
}

}  // namespace gpserve
