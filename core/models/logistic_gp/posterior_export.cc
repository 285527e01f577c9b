// The members of LogisticGpFit that turn its posterior into the form that serves.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/api/failure.h"
#include "core/models/logistic_gp/logistic_gp_fit.h"

namespace gpserve {
namespace {

constexpr Index kMostDirections = 192;
constexpr double kNegligibleEffect = 2e-4;
constexpr size_t kFewestKept = 40;
constexpr size_t kEnoughKept = 400;
constexpr size_t kMostTries = 100'000;

}  // namespace

Tilt LogisticGpFit::ExportMode() const {
  const Matrix& rotation = precision_->coupling().vectors;
  const Matrix w = w_ * rotation.transpose();
  // Trailing shapes that move the log density by next to nothing are left out of the mean.
  const Matrix squares = Matrix(precision_->gram().vectors * w).cwiseAbs2();
  const Vector effect = Vector(squares.transpose() * precision_->gram().values)
                            .cwiseProduct(precision_->coupling().values) /
                        rows_.weights.sum();
  Index kept = w.cols();
  for (double lost = 0; kept > 1 && (lost += effect[kept - 1]) < kNegligibleEffect;) --kept;

  const Index directions = std::min(w.rows(), kMostDirections);
  return {.coefficients = Predictor::Of(process_->basis().Expand(w.leftCols(kept))),
          .shapes = Matrix(rotation * spectrum_.sd.asDiagonal()).cast<float>() * cosines_,
          .directions = Predictor::Of(
              process_->basis().Expand(precision_->gram().vectors.topRows(directions).transpose())),
          .explained = (1 - precision_->variances().topRows(directions).array()).cast<float>()};
}

Tilt LogisticGpFit::ExportDraws(const std::vector<Matrix>& draws) const {
  Matrix all(w_.rows(), w_.cols() * std::ssize(draws));
  for (Index s = 0; const Matrix& draw : draws) all.middleCols(w_.cols() * s++, w_.cols()) = draw;
  return {.coefficients = Predictor::Of(process_->basis().Expand(all)),
          .draws = std::ssize(draws),
          .shapes = spectrum_.sd.cast<float>().asDiagonal() * cosines_};
}

std::vector<Matrix> LogisticGpFit::LaplaceDraws(Index count) const {
  std::vector<Matrix> draws;
  while (std::ssize(draws) < count) {
    const Matrix noise =
        precision_->Colour(w_.unaryExpr([&](double) { return context_.random.Normal(); }));
    draws.emplace_back(w_ + noise);
    draws.emplace_back(w_ - noise);
  }
  return draws;
}

std::vector<Matrix> LogisticGpFit::MonotoneDraws(const std::vector<Matrix>& draws) const {
  const Grid& grid = grid_.grid;
  Eigen::ArrayXd y(grid.size());
  Eigen::ArrayXd base = grid.density;
  base_.base.warp.Restore(SpanOf(grid.z), base_.base.fixed, SpanOf(y), SpanOf(base));
  const Eigen::RowVectorXd log_base = base.log();
  const Matrix shapes =
      process_->basis().whiten()(0, 0) * spectrum_.sd.asDiagonal() * cosines_.cast<double>();
  const Support support = target_.shape.support();
  std::vector<Matrix> kept;
  for (const Matrix& draw : draws) {
    const Eigen::RowVectorXd log_density = (draw * shapes) + log_base;
    bool falls = true;
    for (Index j = 1; j < grid.size() && falls; ++j) {
      if (y[j] < support.low.at || y[j - 1] > support.high.at) continue;
      const double rise = log_density[j] - log_density[j - 1];
      falls = (y[j] > target_.sample.minimum() || rise >= 0) &&
              (y[j - 1] < target_.sample.maximum() || rise <= 0);
    }
    if (falls) kept.push_back(draw);
  }
  return kept;
}

std::vector<Tilt> LogisticGpFit::Export(const SampledLogisticGp* sampled, double weight,
                                        Report& report) const {
  if (sampled != nullptr && !plain()) return sampled->Tilts(cosines_);
  if (context_.options.tails != Tails::kMonotone) {
    Tilt tilt = sampled != nullptr ? ExportDraws(sampled->PlainDraws()) : ExportMode();
    tilt.weight = weight;
    return {tilt};
  }
  std::vector<Matrix> kept;
  size_t tries = 0;
  do {
    context_.job.Checkpoint();
    const std::vector<Matrix> batch =
        sampled != nullptr ? sampled->PlainDraws() : LaplaceDraws(kPlainDraws);
    const std::vector<Matrix> more = MonotoneDraws(batch);
    kept.insert(kept.end(), more.begin(), more.end());
    tries += batch.size();
  } while (sampled == nullptr && kept.size() < kEnoughKept && tries < kMostTries);
  const double share = static_cast<double>(kept.size()) / static_cast<double>(tries);
  // Only the mode of the hyperparameters, which comes first, has to keep enough.
  if (kept.size() < kFewestKept && !report.kept_share) {
    throw Failure(absl::FailedPreconditionError(absl::StrFormat(
        "only %.2g%% of the posterior draws have monotone tails; use a normal base, a smoother "
        "kernel or free tails",
        100 * share)));
  }
  report.kept_share = report.kept_share.value_or(0) + (weight * share);
  if (kept.size() < 2) return {};
  kept.resize(std::min<size_t>(kept.size(), kPlainDraws));
  Tilt tilt = ExportDraws(kept);
  tilt.weight = weight * share;
  return {tilt};
}

}  // namespace gpserve
