#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/special.h"
#include "core/models/density/estimator_fits.h"
#include "core/models/logistic_gp/logistic_gp_fit.h"
#include "core/models/logistic_gp/marginal_base.h"
#include "core/models/logistic_gp/mixture.h"

namespace gpserve {
namespace {

// A part must earn its place. One with a tiny weight would still swell the mean and the standard
// deviation of a much sharper partner.
constexpr double kGainToKeep = 0.003;  // nats for each row
constexpr double kNatsToKeep = 2;      // in all

constexpr double kGainFromShape = 0.1;  // nats for each row
constexpr double kEvenShare = 0.2;
constexpr double kDecisiveGain = 1.3;  // nats for each row

struct Stack {
  double share = 0;  // of the second part
  Vector held_out;
  double gain_over_first = 0;
  double gain_over_second = 0;
};

// The mixture of two parts with the best leave-one-out score.
Stack Mix(const TrainingSet& set, const Vector& first, const Vector& second) {
  const Index n = std::min(first.size(), second.size());
  const Eigen::ArrayXd odds = (second.head(n) - first.head(n)).array().min(30).max(-30).exp();
  Stack stack{.share = 0.5, .held_out = {}};
  for (int round = 0; round < 60; ++round) {
    stack.share = set.Mean(stack.share * odds / ((stack.share * odds) + 1 - stack.share));
  }
  stack.share = std::clamp(stack.share, 1e-6, 1 - 1e-6);
  stack.held_out = (first.head(n).array() + std::log1p(-stack.share))
                       .binaryExpr(second.head(n).array() + std::log(stack.share), &LogAdd);
  // No one row, such as a gross outlier, can make the case for a part.
  const auto gain_over = [&](const Vector& alone) {
    const double gain = set.Mean((stack.held_out - alone.head(n)).cwiseMin(kNatsToKeep));
    return gain - std::max(kGainToKeep, kNatsToKeep / set.weights.head(n).sum());
  };
  stack.gain_over_first = gain_over(first);
  stack.gain_over_second = gain_over(second);
  return stack;
}

// If y is nearly a function of x, a base that ignores x has no chance.
bool IsMuchSharper(const TrainingSet& set, const NumericTarget& target, const Vector& sketch,
                   const BaseDensity& marginal) {
  const Index n = std::min<Index>(sketch.size(), 2000);
  const Vector gains = Vector::NullaryExpr(n, [&](Index i) {
    const double y = std::clamp(target.y[i], target.tame.low, target.tame.high);
    return std::max(sketch[i] - marginal.LogDensity(Base::kStudent, y, marginal.fixed), -5.0);
  });
  return set.Mean(gains) > kDecisiveGain;
}

FittedEstimator Alone(FittedLogisticGp fitted) {
  return {
      std::make_shared<LogisticGpMixture>(std::vector{std::move(fitted.part)}, std::vector{1.0}),
      std::move(fitted.report)};
}

FittedLogisticGp OnRegressionBase(const TrainingSet& set, const NumericTarget& target,
                                  RegressionBaseFit& base_fit, FitContext context) {
  FittedBase base = [&] {
    const Job::Stage stage(context.job, "fitting the centre and the noise", 0.6);
    return base_fit.Finish();
  }();
  const Job::Stage stage(context.job, "fitting the shape", 1);
  LogisticGpFit tilt(set, target, std::move(base), Base::kStudent, context);
  tilt.Learn();
  return tilt.Finish();
}

FittedEstimator Stacked(const TrainingSet& set, const NumericTarget& target, FitContext context) {
  FitOptions student = context.options;
  student.base = Base::kStudent;
  const BaseDensity marginal_base = FitMarginalBase(target, student);
  std::optional<RegressionBaseFit> base_fit(std::in_place, set, target, context);
  const Vector sketch = [&] {
    const Job::Stage stage(context.job, "learning the kernel", 0.2);
    return base_fit->Sketch();
  }();
  if (IsMuchSharper(set, target, sketch, marginal_base)) {
    return Alone(OnRegressionBase(set, target, *base_fit, context));
  }

  LogisticGpFit marginal(set, target, {marginal_base}, Base::kStudent, context);
  {
    const Job::Stage stage(context.job, "learning the kernel", 0.15);
    marginal.Learn();
  }
  const auto finish_marginal = [&] {
    const Job::Stage stage(context.job, "fitting the shape", 1);
    return marginal.Finish();
  };
  const Vector marginal_sketch = marginal.HeldOut();
  Stack stack = Mix(set, marginal_sketch, sketch);
  // The sketch is a plain Student-t, so it gets credit for what its own shape could add.
  const double lead = set.Mean(marginal_sketch) - set.Mean(sketch.head(marginal_sketch.size()));
  if (stack.gain_over_first < kGainFromShape / 10 && lead > kGainFromShape) {
    return Alone(finish_marginal());
  }

  FittedLogisticGp second = [&] {
    const Job::Stage stage(context.job, "fitting", 0.6);
    return OnRegressionBase(set, target, *base_fit, context);
  }();
  base_fit.reset();
  stack = Mix(set, marginal_sketch, second.report.held_out);
  if (stack.gain_over_second < 0 && stack.share > 0.9) return Alone(std::move(second));
  // Chains cost too much to run on a part that will be dropped.
  if (context.options.inference == Inference::kMcmc &&
      Mix(set, marginal.HeldOut(), second.report.held_out).gain_over_second < 0) {
    return Alone(std::move(second));
  }

  FittedLogisticGp first = finish_marginal();
  stack = Mix(set, first.report.held_out, second.report.held_out);
  const bool even = std::min(stack.share, 1 - stack.share) > kEvenShare;
  if (!even && std::min(stack.gain_over_first, stack.gain_over_second) < 0) {
    return Alone(std::move(stack.gain_over_first < stack.gain_over_second ? first : second));
  }
  Report report{.relevance = {},
                .held_out = std::move(stack.held_out),
                .log_evidence = std::max(first.report.log_evidence, second.report.log_evidence)};
  report.Include(first.report, "marginal.", 1 - stack.share);
  report.Include(second.report, "regression.", stack.share);
  report.hyperparameters["regression.weight"] = stack.share;
  return {std::make_shared<LogisticGpMixture>(
              std::vector{std::move(first.part), std::move(second.part)},
              std::vector{1 - stack.share, stack.share}),
          std::move(report)};
}

}  // namespace

FittedEstimator FitLogisticGpMixture(const TrainingSet& set, const NumericTarget& target,
                                     FitContext context) {
  const Base base = context.options.base;
  if (base == Base::kStacked) return Stacked(set, target, context);
  if (base == Base::kRegression) {
    RegressionBaseFit base_fit(set, target, context);
    base_fit.Sketch();
    return Alone(OnRegressionBase(set, target, base_fit, context));
  }
  LogisticGpFit tilt(set, target, {FitMarginalBase(target, context.options)}, base, context);
  {
    const Job::Stage stage(context.job, "learning the kernel", 0.4);
    tilt.Learn();
  }
  const Job::Stage stage(context.job, "fitting the shape", 1);
  return Alone(tilt.Finish());
}

}  // namespace gpserve
