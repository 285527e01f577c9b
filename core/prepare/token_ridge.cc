#include "core/prepare/token_ridge.h"

#include <algorithm>
#include <array>

namespace gpserve {
namespace {

// Each starts from the solution of the one before.
constexpr std::array kPenalties = {16.0F, 4.0F, 2.0F, 1.0F, 0.5F, 0.2F, 0.05F};
constexpr int kAscents = 2;

}  // namespace

TokenRidge::TokenRidge(std::vector<Vocabulary::Row> rows, Index tokens, const Matrix& responses,
                       const Vector& weights, std::vector<int> fold_of_row)
    : rows_(std::move(rows)),
      tokens_(tokens),
      responses_(responses.topRows(std::ssize(rows_)).cast<float>()),
      weights_(weights.head(std::ssize(rows_))),
      fold_of_row_(std::move(fold_of_row)) {}

// By coordinate ascent on the dual. The fits lie side by side in the columns, that of all the rows
// first, so one pass over the tokens serves them all.
TokenRidge::Solution TokenRidge::Solve(const Vector& shares, Job& job) const {
  const Index k = responses_.cols();
  const Index fits = std::ranges::max(fold_of_row_) + 2;
  const Eigen::VectorXf weights = weights_.cwiseProduct(shares.head(rows())).cast<float>();
  const auto first_without = [&](Index i) {
    return weights[i] > 0 ? k * (1 + fold_of_row_[static_cast<size_t>(i)]) : 0;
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
    FloatMatrix features = FloatMatrix::Zero(rows(), k + 1);
    for (Index i = 0; const auto& [entries, familiarity] : rows_) {
      for (const auto [token, value] : entries)
        features.row(i).head(k) += value * primal.row(token).segment(first_without(i), k);
      features(i++, k) = familiarity;
    }
    const double error = weights.dot((features.leftCols(k) - responses_).rowwise().squaredNorm());
    if (error >= best.error) break;
    best = {primal.leftCols(k), std::move(features), error};
  }
  // A kernel starts by taking every feature to have unit spread, which these have less than.
  constexpr float kScale = 2;
  best.weights *= kScale;
  best.features.leftCols(k) *= kScale;
  return best;
}

}  // namespace gpserve
