#include "core/models/experts/branches.h"

#include <cmath>
#include <numbers>

#include "core/math/linear_algebra.h"

namespace gpserve {
namespace {

constexpr Index kMostDegree = 3;
constexpr int kSteps = 12;

Vector PolynomialResiduals(const Matrix& powers, const Vector& y, const Vector& weights) {
  const Matrix weighted = weights.asDiagonal() * powers;
  Matrix gram = powers.transpose() * weighted;
  gram.diagonal().array() += 1e-3;
  const Matrix root = InverseCholesky(gram);
  return y - (powers * LowerTransposeTimes(root, LowerTimes(root, weighted.transpose() * y)));
}

// By expectation-maximisation, from each row's chance of being on the upper branch. The branches
// share their noise, so that neither can shrink on to a few rows.
Branches FitTwoPolynomials(const Matrix& powers, const Vector& y, const Vector& weights,
                           Eigen::ArrayXd upper) {
  Eigen::ArrayXd scores;
  for (int step = 0; step < kSteps; ++step) {
    const Eigen::ArrayXd on_upper = weights.array() * upper;
    const Eigen::ArrayXd on_lower = weights.array() - on_upper;
    const Eigen::ArrayXd above = PolynomialResiduals(powers, y, on_upper).array().square();
    const Eigen::ArrayXd below = PolynomialResiduals(powers, y, on_lower).array().square();
    const double variance =
        (((on_upper * above) + (on_lower * below)).sum() / weights.sum()) + 1e-12;
    const double share = (on_upper.sum() + 1) / (weights.sum() + 2);
    const Eigen::ArrayXd high = std::log(share) - (above / (2 * variance));
    const Eigen::ArrayXd low = std::log1p(-share) - (below / (2 * variance));
    const Eigen::ArrayXd either = high.max(low) + (-(high - low).abs()).exp().log1p();
    upper = (high - either).exp();
    scores = either - (std::log(2 * std::numbers::pi * variance) / 2);
  }
  return {(upper > 0.5).cast<int>(), scores, static_cast<double>((2 * powers.cols()) + 2)};
}

}  // namespace

std::optional<Branches> Branches::Find(const TrainingSet& set, const Vector& y,
                                       double fewest_rows) {
  std::optional<Branches> best;
  const auto merit = [&](const Branches& branches) {
    return set.weights.dot(branches.scores) - (2 * branches.parameters);
  };
  for (const auto feature : set.x.colwise()) {
    const Eigen::ArrayXd x = feature.cast<double>().cwiseMax(-3).cwiseMin(3);
    const Matrix powers = Matrix::NullaryExpr(
        set.rows(), kMostDegree + 1, [&](Index i, Index power) { return std::pow(x[i], power); });
    for (const Index degree : {Index{1}, kMostDegree}) {
      const Matrix own = powers.leftCols(degree + 1);
      const Eigen::ArrayXd residuals = PolynomialResiduals(own, y, set.weights);
      // The first start has one branch above the other, and the second has them cross.
      for (const Eigen::ArrayXd& side : {residuals, Eigen::ArrayXd(residuals * x)}) {
        Branches found = FitTwoPolynomials(own, y, set.weights, (side > 0).cast<double>());
        const double upper = set.weights.dot(found.labels.cast<double>());
        if (std::min(upper, set.weights.sum() - upper) >= fewest_rows &&
            (!best || merit(found) > merit(*best)))
          best = std::move(found);
      }
    }
  }
  return best;
}

}  // namespace gpserve
