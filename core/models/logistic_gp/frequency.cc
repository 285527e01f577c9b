#include "core/models/logistic_gp/frequency.h"

#include <algorithm>
#include <cmath>

#include "core/math/linear_algebra.h"

namespace gpserve {

double LikeliestLogFrequency(const LogisticDensityLikelihood& likelihood, Hyperparameters hyper,
                             Index rows) {
  constexpr Index kCouplingRows = 64;
  constexpr int kEachSide = 3;
  FloatMatrix slopes = FloatMatrix::Zero(rows, likelihood.functions());
  const Matrix curvature = likelihood.weights().head(rows).sum() *
                           likelihood.Coupling(slopes.topRows(std::min(rows, kCouplingRows)));
  likelihood.Differentiate(0, slopes);
  const Vector slope = slopes.cast<double>().colwise().sum();

  const auto evidence = [&](const Vector& sds) {
    Matrix precision = sds.asDiagonal() * curvature * sds.asDiagonal();
    precision.diagonal().array() += 1;
    const Matrix root = InverseCholesky(precision);
    return (LowerTimes(root, sds.cwiseProduct(slope)).squaredNorm() / 2) +
           root.diagonal().array().log().sum();
  };
  const Prior prior = hyper.prior(Hyperparameters::kFrequency);
  double best = prior.centre;
  double most = -INFINITY;
  for (int step = -kEachSide; step <= kEachSide; ++step) {
    hyper.Set(Hyperparameters::kFrequency, prior.centre + (0.75 * step * prior.spread));
    const Vector sds = likelihood.OutputsAt(hyper).scale;
    const double height = std::max(evidence(0.3 * sds), evidence(1.5 * sds)) + hyper.LogPrior();
    if (height <= most) continue;
    most = height;
    best = hyper[Hyperparameters::kFrequency];
  }
  return best;
}

}  // namespace gpserve
