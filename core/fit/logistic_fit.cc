#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fit/law_fits.h"
#include "core/fit/marginal_base.h"
#include "core/fit/tilt_fit.h"
#include "core/math/special.h"
#include "core/model/logistic_law.h"

namespace gpserve {
namespace {

// A part must earn its place. One with a tiny weight would still swell the mean and the standard
// deviation of a much sharper partner.
constexpr double kGainToKeep = 0.003;  // nats for each row
constexpr double kNatsToKeep = 2;      // in all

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

FittedLaw Alone(FittedPart fitted) {
  return {std::make_shared<LogisticLaw>(std::vector{std::move(fitted.part)}, std::vector{1.0}),
          std::move(fitted.report)};
}

FittedPart OnRegressionBase(const TrainingSet& set, const NumericTarget& target,
                            RegressionBaseFit& base_fit, FitContext context) {
  FittedBase base = [&] {
    const Job::Stage stage(context.job, "fitting the centre and the noise", 0.6);
    return base_fit.Finish();
  }();
  const Job::Stage stage(context.job, "fitting the shape", 1);
  TiltFit tilt(set, target, std::move(base), Base::kStudent, context);
  tilt.Learn();
  return tilt.Finish();
}

FittedLaw Stacked(const TrainingSet& set, const NumericTarget& target, FitContext context) {
  FitOptions student = context.options;
  student.base = Base::kStudent;
  TiltFit marginal(set, target, {FitMarginalBase(target, student)}, Base::kStudent, context);
  std::optional<RegressionBaseFit> base_fit(std::in_place, set, target, context);
  Stack stack;
  {
    const Job::Stage stage(context.job, "learning the kernels", 0.3);
    const Vector sketch = base_fit->Sketch().report.held_out;
    marginal.Learn();
    stack = Mix(set, marginal.HeldOut(), sketch);
  }
  const auto finish_marginal = [&] {
    const Job::Stage stage(context.job, "fitting the shape", 1);
    return marginal.Finish();
  };
  if (stack.gain_over_first < 0 && stack.share < 0.1) return Alone(finish_marginal());

  FittedPart second = [&] {
    const Job::Stage stage(context.job, "fitting", stack.gain_over_second < 0 ? 0.9 : 0.6);
    return OnRegressionBase(set, target, *base_fit, context);
  }();
  base_fit.reset();
  if (stack.gain_over_second < 0 && stack.share > 0.9) return Alone(std::move(second));
  // Chains cost too much to run on a part that will be dropped.
  if (context.options.inference == Inference::kMcmc &&
      Mix(set, marginal.HeldOut(), second.report.held_out).gain_over_second < 0) {
    return Alone(std::move(second));
  }

  FittedPart first = finish_marginal();
  stack = Mix(set, first.report.held_out, second.report.held_out);
  if (std::min(stack.gain_over_first, stack.gain_over_second) < 0) {
    return Alone(std::move(stack.gain_over_first < stack.gain_over_second ? first : second));
  }
  Report report{.relevance = {},
                .held_out = std::move(stack.held_out),
                .log_evidence = std::max(first.report.log_evidence, second.report.log_evidence)};
  report.Include(first.report, "marginal.", 1 - stack.share);
  report.Include(second.report, "regression.", stack.share);
  report.hyperparameters["regression.weight"] = stack.share;
  return {std::make_shared<LogisticLaw>(std::vector{std::move(first.part), std::move(second.part)},
                                        std::vector{1 - stack.share, stack.share}),
          std::move(report)};
}

}  // namespace

FittedLaw FitLogisticLaw(const TrainingSet& set, const NumericTarget& target, FitContext context) {
  const Base base = context.options.base;
  if (base == Base::kStacked) return Stacked(set, target, context);
  if (base == Base::kRegression) {
    RegressionBaseFit base_fit(set, target, context);
    base_fit.Sketch();
    return Alone(OnRegressionBase(set, target, base_fit, context));
  }
  TiltFit tilt(set, target, {FitMarginalBase(target, context.options)}, base, context);
  {
    const Job::Stage stage(context.job, "learning the kernel", 0.4);
    tilt.Learn();
  }
  const Job::Stage stage(context.job, "fitting the shape", 1);
  return Alone(tilt.Finish());
}

}  // namespace gpserve
