#include "core/predict/recalibration_fit.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/math/lbfgs.h"
#include "core/math/special.h"
#include "core/model/clustered_mean.h"

namespace gpserve {
namespace {

// The standard deviations of the priors.
constexpr double kOffsetSd = 1;
constexpr double kSlopeSd = 0.3;
constexpr double kLeastSlope = 0.02;

// The likelihood of a further correction: an offset for each class, and then the slope less 1.
class ClassCorrection {
 public:
  ClassCorrection(const Matrix& log_probabilities, const std::vector<RowScore>& rows, double weight)
      : logs_(log_probabilities.cwiseMax(-50)), rows_(rows), weight_(weight) {}

  // Returns the log Bayes factor, by Laplace's method. A parameter whose prior has no width stays
  // 0.
  double Fit(double offset_sd, double slope_sd, Vector& mode) const {
    const Index classes = logs_.cols();
    Matrix sds = Matrix::Constant(classes + 1, 1, offset_sd);
    sds(classes, 0) = slope_sd;
    Matrix curvature;
    const auto likelihood = [&](const Matrix& w) {
      Slope at = At(w.cwiseProduct(sds), curvature);
      at.gradient.array() *= sds.array();
      return at;
    };
    const auto precision = [&] { return Matrix(1 + (curvature.array() * sds.array().square())); };
    Matrix w = Matrix::Zero(classes + 1, 1);
    const Slope start = likelihood(w);
    const Matrix guess = precision();
    const double height = FindMode(
        likelihood, start, [&](const Matrix& each) { return Matrix(each.cwiseQuotient(guess)); },
        {.longest_step = 1}, w);
    mode = w.cwiseProduct(sds);
    const Vector logs = precision().array().log();
    // Adding the same to every offset changes nothing, so one of them is free of charge.
    return height - start.value - ((logs.sum() - logs.head(classes).mean()) / 2);
  }

 private:
  // It also gives the diagonal of the curvature.
  Slope At(const Matrix& parameters, Matrix& curvature) const {
    Supervisor::Checkpoint();
    const Index classes = logs_.cols();
    Slope at{0, Matrix::Zero(classes + 1, 1)};
    curvature = at.gradient;
    std::vector<double> scores(static_cast<size_t>(classes));
    for (Index i = 0; const RowScore& row : rows_) {
      const double* own = &logs_(i++, 0);
      for (Index c = 0; double& score : scores) {
        score = ((1 + parameters(classes, 0)) * own[c]) + parameters(c, 0);
        ++c;
      }
      const double total = LogSumExp(scores);
      const double weight = weight_ * row.count;
      double mean = 0;
      double second = 0;
      for (Index c = 0; const double score : scores) {
        const double probability = std::exp(score - total);
        at.gradient(c, 0) -= weight * probability;
        curvature(c, 0) += weight * probability * (1 - probability);
        mean += probability * own[c];
        second += probability * Square(own[c++]);
      }
      const auto label = static_cast<Index>(row.target);
      at.value += weight * (scores[static_cast<size_t>(label)] - total);
      at.gradient(label, 0) += weight;
      at.gradient(classes, 0) += weight * (own[label] - mean);
      curvature(classes, 0) += weight * std::max(second - Square(mean), 0.0);
    }
    return at;
  }

  Matrix logs_;
  const std::vector<RowScore>& rows_;
  double weight_;
};

}  // namespace

absl::StatusOr<std::vector<size_t>> CalibrationSample(const std::vector<RowScore>& rows,
                                                      size_t classes) {
  // A number's three parameters are then within 0.001 nats of the best. A rare class needs more.
  constexpr size_t kMostOfNumbers = 2'000;
  constexpr size_t kMostOfClasses = 10'000;
  constexpr size_t kMostProbabilities = 200'000;
  std::vector<size_t> chosen;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!std::isnan(rows[i].target) && rows[i].count > 0) chosen.push_back(i);
  }
  if (chosen.size() < kLeastCalibrationRows) {
    return absl::InvalidArgumentError(
        absl::StrFormat("a calibration needs %d rows or more whose target is known, and has %d",
                        kLeastCalibrationRows, chosen.size()));
  }
  const size_t most =
      classes == 0 ? kMostOfNumbers
                   : std::clamp(kMostProbabilities / classes, kMostOfNumbers, kMostOfClasses);
  Random(0).Shuffle(chosen);
  chosen.resize(std::min(chosen.size(), most));
  std::ranges::sort(chosen);
  return chosen;
}

std::optional<Vector> WeighForms(const Vector& log_factors) {
  // Before the rows are seen, no change is as likely as all the forms together.
  const Vector odds = log_factors.array() - std::log(static_cast<double>(log_factors.size()));
  const double change = LogSumExp(SpanOf(odds));
  if (!(change > 0)) return std::nullopt;
  return Vector((odds.array() - LogAdd(change, 0)).exp());
}

FittedClassRecalibration FitClassRecalibration(const Matrix& log_probabilities,
                                               const std::vector<RowScore>& rows,
                                               const ClassRecalibration& current) {
  const Index classes = log_probabilities.cols();
  Vector counts = Vector::Zero(classes);
  for (const RowScore& row : rows) counts[static_cast<Index>(row.target)] += row.count;
  Index commonest = 0;
  counts.maxCoeff(&commonest);
  ClusteredMean residuals;
  for (Index i = 0; const RowScore& row : rows) {
    const double seen = static_cast<Index>(row.target) == commonest ? 1 : 0;
    residuals.Add(seen - std::exp(log_probabilities(i++, commonest)), row);
  }
  FittedClassRecalibration fitted{current, residuals.Result(kAssumedCorrelation).effective_rows};

  const ClassCorrection correction(log_probabilities, rows, fitted.effective_rows / counts.sum());
  std::array<Vector, 3> modes;
  const std::optional<Vector> weights = WeighForms(
      Eigen::Vector3d(correction.Fit(kOffsetSd, 0, modes[0]), correction.Fit(0, kSlopeSd, modes[1]),
                      correction.Fit(kOffsetSd, kSlopeSd, modes[2])));
  if (!weights) return fitted;
  Vector mean = Vector::Zero(classes + 1);
  for (Index k = 0; const Vector& mode : modes) mean += (*weights)[k++] * mode;
  const double slope = std::max(1 + mean[classes], kLeastSlope);
  fitted.recalibration.slope *= slope;
  for (Index c = 0; double& offset : fitted.recalibration.offsets)
    offset = (slope * offset) + mean[c++];
  fitted.changed = true;
  return fitted;
}

Calibrated FitRecalibration(const Matrix& log_probabilities, const std::vector<RowScore>& rows,
                            const ClassRecalibration& current) {
  const auto [recalibration, effective_rows, changed] =
      FitClassRecalibration(log_probabilities, rows, current);
  // Such rows were most likely chosen by their class, as confirmed cases are.
  const bool one_class = std::ranges::all_of(
      rows, [&](const RowScore& row) { return row.target == rows.front().target; });
  ClassRecalibration step{recalibration.slope / current.slope, recalibration.offsets};
  for (size_t c = 0; double& offset : step.offsets) offset -= step.slope * current.offsets[c++];
  CalibrationSummary summary =
      SummariseCalibration(rows, changed && !one_class, [&](size_t i, bool after) {
        Vector own = log_probabilities.row(static_cast<Index>(i));
        if (after) step.Apply(SpanOf(own));
        return -own[static_cast<Index>(rows[i].target)];
      });
  summary.effective_rows = effective_rows;
  summary.slope = (summary.changed ? recalibration : current).slope;
  if (one_class) summary.note = "all the rows have one class; send rows of every outcome";
  return {recalibration.Save(), summary};
}

CalibrationSummary SummariseCalibration(const std::vector<RowScore>& rows, bool changed,
                                        absl::FunctionRef<double(size_t row, bool after)> loss) {
  double count = 0;
  for (const RowScore& row : rows) count += row.count;
  const auto mean_loss = [&](bool after) {
    double sum = 0;
    for (size_t i = 0; i < rows.size(); ++i)
      sum += rows[i].count * std::min(loss(i, after), kWorstLoss);
    return sum / count;
  };
  CalibrationSummary summary{.rows = rows.size(), .loss_before = mean_loss(false)};
  const double after = changed ? mean_loss(true) : INFINITY;
  summary.changed = after < summary.loss_before;
  summary.loss_after = summary.changed ? after : summary.loss_before;
  if (!summary.changed) summary.note = "the rows differ from its answers no more than by chance";
  return summary;
}

}  // namespace gpserve
