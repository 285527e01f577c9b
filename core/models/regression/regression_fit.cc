#include <cmath>
#include <utility>

#include "core/math/special.h"
#include "core/models/density/estimator_fits.h"
#include "core/models/regression/centre_fit.h"
#include "core/models/regression/regression.h"
#include "core/train/quadrature.h"
#include "core/train/serving_form.h"

namespace gpserve {

FittedEstimator FitRegression(const TrainingSet& set, const NumericTarget& target,
                              FitContext context) {
  const Trend trend = context.options.mean == Mean::kLinear ? Trend::kLinear : Trend::kConstant;
  CentreFit fit(set, target, trend, /*robust=*/false, context);
  std::vector<QuadraturePoint> points;
  {
    const Job::Stage stage(context.job, "learning the kernel", 0.5);
    fit.Sketch(96);
    fit.Polish({.anchors = 96}, 25);
    if (set.rows() > 96) fit.Polish({.anchors = 384}, 15);
    points = {{fit.hyper()}};
    if (context.options.hyper == Hyper::kQuadrature) {
      points =
          QuadratureAround([&](const Hyperparameters& at) { return fit.Refit(at); }, fit.hyper());
    }
  }
  const Job::Stage stage(context.job, "fitting all rows", 1);
  GrowAnchors(512, std::min(set.rows(), kHeadRows), context,
              [&](Index count) { return fit.Solve({.anchors = count}); });
  Report report = fit.Describe();

  std::vector<Regression::Member> members;
  for (const auto& [hyper, weight] : points) {
    if (!members.empty()) fit.Solve(hyper);
    if (set.rows() > kHeadRows) fit.Extend(Vector::Zero(set.rows()));
    const VarianceUse use{Vector::Constant(set.First(kHeadRows).rows(), fit.noise()),
                          kToleranceOfDensities};
    members.push_back({weight, ServingForm(fit.Expand(), set, use, context), fit.noise()});
    const Eigen::ArrayXd total = fit.residuals().variance.array() + fit.noise();
    report.MixInScores(
        -kLogSqrtTwoPi - ((total.log() + (fit.residuals().squares.array() / total)) / 2), weight);
  }
  return {std::make_shared<Regression>(std::move(members)), std::move(report)};
}

}  // namespace gpserve
