// A classifier's answers beyond its data: in a feature, or in time.

#include <cmath>
#include <numbers>

#include "core/math/special.h"
#include "core/models/classifier/classifier.h"
#include "core/models/classifier/monotone_classifier.h"
#include "core/predict/recalibration.h"

namespace gpserve {

namespace {

// The probit approximation to the mean of a sigmoid.
double FlatteningOf(double variance) {
  return 1 / std::sqrt(1 + (std::numbers::pi * variance / 8));
}

// Adds an uncertain shift to the logits. It has a value for each class, or one for the second of
// two.
void ShiftLogits(const Eigen::ArrayXd& mean, double variance, std::span<double> log_probabilities) {
  const double slope = FlatteningOf(variance);
  std::vector<double> offsets(log_probabilities.size());
  std::ranges::copy((slope * mean).eval(), offsets.end() - mean.size());
  ClassRecalibration{slope, std::move(offsets)}.Apply(log_probabilities);
}

Eigen::ArrayXd CentredLogits(const Eigen::ArrayXd& log_probabilities) {
  constexpr double kSurest = 30;
  const Eigen::ArrayXd logits = log_probabilities.max(-kSurest);
  return logits - logits.mean();
}

}  // namespace

Matrix Classifier::LogProbabilities(const InputBlock& block) const {
  if (monotone) return monotone->LogProbabilities(block);
  const std::optional<InputBlock> edge = extrapolation.AtEdge(block);
  Matrix all = LogProbabilitiesAsFitted(edge ? *edge : block);
  const auto logits = [&](const InputBlock& row) {
    return CentredLogits(LogProbabilitiesAsFitted(row).transpose());
  };
  for (size_t i = 0; i < block.rows(); ++i) {
    auto row = all.row(static_cast<Index>(i));
    if (const auto change =
            edge ? extrapolation.Beyond(block, i, CentredLogits(row.transpose()), logits)
                 : std::nullopt) {
      const double variance = 2 * change->sd.square().sum() / static_cast<double>(classes() - 1);
      // Doubt leads back to the classes' frequencies, and not to even odds.
      const double pull = (1 / FlatteningOf(variance)) - 1;
      ShiftLogits(change->mean + (pull * frequencies_.array().log()), variance, SpanOf(row));
    }
    if (forecast.errors && forecast.Changes(block.row_context(i))) {
      Eigen::RowVectorXd mean(link_->functions());
      const double variance = forecast.errors->At(block.row_context(i), mean);
      ShiftLogits(mean.transpose(), variance, SpanOf(row));
    }
  }
  return all;
}

// The band moves as far as the probabilities do.
Matrix Classifier::Band(const InputBlock& row, double mass) const {
  if (monotone) return monotone->Band(row, mass);
  Matrix band = BandAsFitted(row, mass);
  if (!extrapolation.AtEdge(row) && !forecast.Changes(row.row_context(0))) return band;
  const auto odds = [](const Matrix& log_probabilities) -> Eigen::ArrayXXd {
    const Eigen::ArrayXXd p = log_probabilities.array().exp().max(1e-12).min(1 - 1e-12);
    return p / (1 - p);
  };
  const Eigen::ArrayXXd ends = band;
  const Eigen::ArrayXXd moved =
      ends * (odds(LogProbabilities(row)) / odds(LogProbabilitiesAsFitted(row))).replicate(2, 1);
  return moved / (moved + (1 - ends));
}

// By Newton's method, with one curvature for all the classes.
void Classifier::FollowErrors(const TrainingSet& set, Job& job) {
  constexpr int kSteps = 3;
  constexpr double kLongestStep = 1;
  constexpr Index kMostClasses = 12;
  if (classes() > kMostClasses) return;
  const TrainingSet rows = set.FirstRows(ForecastCorrection::kMostRows);
  const Matrix fitted = LogProbabilitiesAsFitted(InputBlock::Of(rows));
  const Index functions = link_->functions();
  Readings readings{rows.OfContexts(&RowContext::time), Matrix(rows.rows(), functions),
                    Vector(rows.rows()), rows.weights};
  Matrix shifts = Matrix::Zero(rows.rows(), functions);
  for (int step = 0; step < kSteps; ++step) {
    for (Index i = 0; i < rows.rows(); ++i) {
      Vector p = fitted.row(i);
      ShiftLogits(shifts.row(i).transpose(), 0, SpanOf(p));
      p = p.array().exp();
      const Vector errors = Vector::Unit(classes(), static_cast<Index>(rows.targets[i])) - p;
      const double curvature = std::max(
          (1 - p.squaredNorm()) / static_cast<double>(std::max<Index>(functions - 1, 2)), 1e-3);
      readings.precisions[i] = curvature;
      readings.values.row(i) = shifts.row(i) + (errors.tail(functions).transpose() / curvature);
    }
    FittedSeries series =
        FitSeries(readings, {Iota(rows.rows())}, {.periods = {}, .least_noise = 1},
                  /*averaged=*/step + 1 == kSteps, job);
    if (series.gain < ForecastCorrection::kLeastEvidence) return;
    shifts += (series.held_out - shifts).cwiseMin(kLongestStep).cwiseMax(-kLongestStep);
    if (step + 1 == kSteps) forecast.errors = std::move(series.series.front());
  }
}

}  // namespace gpserve
