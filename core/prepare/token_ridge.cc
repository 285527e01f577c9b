#include "core/prepare/token_ridge.h"

#include <algorithm>
#include <array>

namespace gpserve {
namespace {

// Each starts from the solution of the one before.
constexpr std::array kPenalties = {16.0F, 4.0F, 2.0F, 1.0F, 0.5F, 0.2F, 0.05F};
constexpr int kAscents = 2;

}  // namespace

TokenRidge::TokenRidge(std::vector<Vocabulary::Row> rows, Index tokens, bool with_recurrence,
                       const Matrix& responses, const Vector& weights, std::vector<int> fold_of_row)
    : rows_(std::move(rows)),
      tokens_(tokens),
      responses_(responses.topRows(std::ssize(rows_)).cast<float>()),
      weights_(weights.head(std::ssize(rows_))),
      fold_of_row_(std::move(fold_of_row)),
      recurs_(with_recurrence && Recurrences(weights_.cast<float>()).any()) {}

Eigen::VectorXf TokenRidge::Recurrences(const Eigen::VectorXf& weights) const {
  constexpr int kAll = -1;
  // Of each text, in each fold and in all.
  absl::flat_hash_map<std::pair<int32_t, int>, float> counts;
  const auto count = [&](Index i, bool own_fold) -> float& {
    const auto row = static_cast<size_t>(i);
    return counts[{rows_[row].whole, own_fold ? fold_of_row_[row] : kAll}];
  };
  for (Index i = 0; i < rows(); ++i) {
    if (weights[i] == 0 || rows_[static_cast<size_t>(i)].whole < 0) continue;
    ++count(i, /*own_fold=*/true);
    ++count(i, /*own_fold=*/false);
  }
  return Eigen::VectorXf::NullaryExpr(rows(), [&](Index i) {
    const float all = count(i, /*own_fold=*/false);
    return Recurrence(all - count(i, /*own_fold=*/true));
  });
}

// By coordinate ascent on the dual. The fits lie side by side in the columns, that of all the rows
// first, so one pass over the tokens serves them all.
TokenRidge::Solution TokenRidge::Solve(const Vector& shares, Job& job) const {
  const Index k = responses_.cols();
  const Index fits = std::ranges::max(fold_of_row_) + 2;
  const Eigen::VectorXf weights = weights_.cwiseProduct(shares.head(rows())).cast<float>();
  const auto first_without = [&](Index i) {
    return k * (1 + fold_of_row_[static_cast<size_t>(i)]);
  };
  FloatMatrix primal = FloatMatrix::Zero(tokens_, fits * k);
  FloatMatrix dual = FloatMatrix::Zero(rows(), fits * k);
  Eigen::RowVectorXf step(fits * k);
  const auto ascend = [&](Index i, float penalty) {
    const float noise = penalty / weights[i];
    step = responses_.row(i).replicate(1, fits) - (noise * dual.row(i));
    float squares = 0;
    for (const auto [token, value] : rows_[static_cast<size_t>(i)].entries) {
      step -= value * primal.row(token);
      squares += value * value;
    }
    step /= squares + noise;
    step.segment(first_without(i), k).setZero();
    dual.row(i) += step;
    for (const auto [token, value] : rows_[static_cast<size_t>(i)].entries)
      primal.row(token) += value * step;
  };

  Solution best{.weights = {}, .features = {}, .error = INFINITY};
  for (const float penalty : kPenalties) {
    for (int sweep = 0; sweep < kAscents; ++sweep) {
      job.Checkpoint();
      for (Index i = 0; i < rows(); ++i) {
        if (weights[i] > 0) ascend(i, penalty);
      }
    }
    FloatMatrix features = FloatMatrix::Zero(rows(), k + (recurs_ ? 2 : 1));
    for (Index i = 0; const Vocabulary::Row& row : rows_) {
      for (const auto [token, value] : row.entries)
        features.row(i).head(k) += value * primal.row(token).segment(first_without(i), k);
      features(i++, features.cols() - 1) = row.familiarity;
    }
    const double error = weights.dot((features.leftCols(k) - responses_).rowwise().squaredNorm());
    if (error >= best.error) break;
    best = {primal.leftCols(k), std::move(features), error};
  }
  // A kernel starts by taking every feature to have unit spread, which these have less than.
  constexpr float kScale = 2;
  best.weights *= kScale;
  best.features.leftCols(k) *= kScale;
  if (recurs_) best.features.col(k) = Recurrences(weights);
  return best;
}

}  // namespace gpserve
