#include "core/models/regression/heavy_tailed.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/distribution/numeric_target.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kUsualDegrees = 3;

class Student final : public Continuous {
 public:
  // With the usual degrees, it has about the quartiles of that normal.
  Student(MeanAndVariance normal, double degrees)
      : centre_(normal.mean), scale_(0.85 * std::sqrt(normal.variance)), degrees_(degrees) {}

  double LogDensity(double y) const override {
    return StudentLogPdf((y - centre_) / scale_, degrees_) - std::log(scale_);
  }
  double Cdf(double y) const override {
    return boost::math::cdf(boost::math::students_t(degrees_),
                            std::clamp((y - centre_) / scale_, -1e100, 1e100));
  }
  double Quantile(double level) const override {
    return centre_ + (scale_ * StudentQuantile(std::max(level, 1e-100), degrees_));
  }
  // Fewer degrees have no variance, so they are given that of the usual ones.
  MeanAndVariance Moments() const override {
    return {centre_, Square(scale_) * kUsualDegrees / (kUsualDegrees - 2)};
  }
  double LowerDensityShare(double y) const override {
    return 2 * Cdf(centre_ - std::abs(y - centre_));
  }

 private:
  double centre_;
  double scale_;
  double degrees_;
};

// The set with each target that a wide gap cuts off at the end of the others.
TrainingSet Winsorised(TrainingSet set) {
  constexpr double kWideGap = 10;
  const Sample sample(set.WeightedTargets());
  if (sample.values().size() < 5) return set;
  const auto [low, high] = sample.MainRange(kWideGap);
  set.targets = set.targets.cwiseMax(low).cwiseMin(high);
  return set;
}

double MedianOf(Vector values) {
  std::ranges::nth_element(SpanOf(values), SpanOf(values).begin() + (values.size() / 2));
  return values[values.size() / 2];
}

}  // namespace

Densities HeavyTailed::WithHeavyTails(Densities normals) const {
  for (auto& density : normals) density = std::make_shared<Student>(density->Moments(), degrees_);
  return normals;
}

bool HasOutliers(const TrainingSet& set, const Vector& scores) {
  constexpr double kLeastHarm = 0.1;  // in nats for each row
  const auto rows = static_cast<double>(scores.size());
  const Eigen::ArrayXd surprises = MedianOf(scores) - scores.array();
  // The worst of so many normal errors would be about the logarithm of their number.
  return (surprises > std::log(rows) + 1).select(surprises, 0).sum() > kLeastHarm * rows ||
         Winsorised(set).targets != set.targets;
}

TargetShape ShapeOfBulk(const TrainingSet& set) {
  return PlainShape(Winsorised(set).WeightedTargets(), {-INFINITY, INFINITY});
}

FittedEstimator FitHeavyTailed(const TrainingSet& set, const TargetShape& shape,
                               absl::FunctionRef<FittedEstimator(const TrainingSet&)> fit,
                               Job& job) {
  constexpr int kMostRounds = 4;
  constexpr double kTrustedSds = 4;
  constexpr double kMedianSquare = 0.455;  // of a standard normal
  TrainingSet bulk = Winsorised(set);
  const double far_share = set.Mean((bulk.targets.array() != set.targets.array()).cast<double>());
  FittedEstimator fitted = fit(bulk);
  const Marginals& held_out = fitted.report.predictions;
  const Index n = held_out.variance.size();
  const auto standardised = [&](const TrainingSet& rows) {
    return rows.targets.head(n).unaryExpr([&](double y) { return shape.Standardise(y); }).eval();
  };
  // A gross error hides lesser ones, so the weights take a few rounds to settle.
  for (int round = 0; round < kMostRounds && job.CanAfford(0); ++round) {
    const Vector squares =
        (standardised(bulk) - held_out.mean.col(0)).cwiseAbs2().cwiseQuotient(held_out.variance);
    const double bar =
        Square(kTrustedSds) * std::clamp(MedianOf(squares) / kMedianSquare, 0.25, 1.0);
    const Vector weights =
        set.weights.head(n).array() * (bar / squares.array()).cube().min(1).max(1e-9);
    if ((weights.array() / bulk.weights.head(n).array()).log().abs().maxCoeff() < 1) break;
    bulk.weights.head(n) = weights;
    fitted = fit(bulk);
  }

  // The more rows lie far out, the heavier the tails must be to hold them.
  const double degrees = std::clamp((0.5 / far_share) - 1, 1.0, kUsualDegrees);
  const Vector y = standardised(set);
  Report report = fitted.report;
  report.held_out = Vector::NullaryExpr(n, [&](Index i) {
    return Student({held_out.mean(i, 0), held_out.variance[i]}, degrees).LogDensity(y[i]);
  });
  report.hyperparameters["noise_degrees"] = degrees;
  Index furthest = 0;
  report.held_out.minCoeff(&furthest);
  report.warnings.push_back(absl::StrFormat(
      "some targets, such as %.6g, lie far from what the other rows say, so the noise has heavy "
      "tails and they count for little; repeat such a trial if it may be real",
      set.targets[furthest]));
  return {std::make_shared<HeavyTailed>(fitted.estimator, degrees), std::move(report)};
}

}  // namespace gpserve
