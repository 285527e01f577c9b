#include "core/inference/sites.h"

#include <algorithm>
#include <cmath>

namespace gpserve {
namespace {

constexpr Index kSitesAtOnce = 256;
constexpr double kLeastKept = 1e-6;  // of a precision, when a site is taken out of it

// The precisions of the sites that give the tilted variances.
Vector MatchedLambda(const Derivatives& tilted, const Marginals& cavities) {
  return tilted.curvature.array() /
         (1 - (cavities.variance.array() * tilted.curvature.array())).max(kLeastKept * kLeastKept);
}

// And their nus, which give the tilted means under any precisions.
Matrix MatchedNu(const Derivatives& tilted, const Marginals& cavities, const Vector& lambda) {
  return (lambda.asDiagonal() * cavities.mean) +
         ((1 + (lambda.array() * cavities.variance.array())).matrix().asDiagonal() *
          tilted.gradient);
}

}  // namespace

Marginals WithoutSites(Marginals posterior, const Vector& precisions, const Matrix& pulls,
                       const Clusters& clusters) {
  constexpr double kLeastKeptOfCluster = 0.05;  // whose rows are not quite at one point
  const Eigen::ArrayXd alone =
      (1 - (precisions.array() * posterior.variance.array())).max(kLeastKept);
  const Eigen::ArrayXd together =
      1 - (Vector(SumOverClusters(clusters, precisions)).array() * posterior.variance.array());
  posterior.variance.array() /= together.max(alone.min(kLeastKeptOfCluster));
  posterior.mean -= posterior.variance.asDiagonal() * SumOverClusters(clusters, pulls);
  return posterior;
}

void Sites::Start(Marginals cavities) {
  cavities_ = std::move(cavities);
  step_is_due_ = false;
  lambda_.setZero(cavities_.variance.size());
  nu_.setZero(rows(), cavities_.mean.cols());
  Match();
  lambda_ = steps_ == Steps::kFull ? MatchedLambda(tilted_, cavities_) : tilted_.curvature;
  nu_ = steps_ == Steps::kFull ? MatchedNu(tilted_, cavities_, lambda_)
                               : Matrix(tilted_.gradient + (lambda_.asDiagonal() * cavities_.mean));
}

void Sites::Match() {
  const auto free = static_cast<double>(likelihood_.free_functions());
  tilted_ = {Vector(rows()), Matrix(rows(), nu_.cols()), Vector(rows())};
  log_normalisers_.resize(rows());
  ForBlocks(job_, rows(), kSitesAtOnce, [&](Index first, Index count) {
    const Derivatives at = likelihood_.At(
        first, {cavities_.mean.middleRows(first, count) + offset.mean.middleRows(first, count),
                cavities_.variance.segment(first, count) + offset.variance.segment(first, count)});
    tilted_.gradient.middleRows(first, count) = at.gradient;
    tilted_.curvature.segment(first, count) =
        steps_ == Steps::kFull ? at.curvature.cwiseMax(1e-9) : at.curvature;
    for (Index i = first; i < first + count; ++i) {
      const auto cavity = cavities_.mean.row(i);
      const double variance = cavities_.variance[i];
      const double pull = 1 + (lambda_[i] * variance);
      const double exponent = (2 * cavity.dot(nu_.row(i))) + (variance * nu_.row(i).squaredNorm()) -
                              (lambda_[i] * cavity.squaredNorm());
      log_normalisers_[i] =
          at.value[i - first] + (((free * std::log(pull)) - (exponent / pull)) / 2);
    }
  });
}

void Sites::FindCavities() {
  const Vector own = weights().cwiseMin(1);
  cavities_ = WithoutSites(posterior_, own.cwiseProduct(lambda_), own.asDiagonal() * Pulls(), {});
}

// The factorisation is the cost, so nu takes several cheap steps, with momentum, for each one of
// lambda. They are shorter with many classes, where the shared lambda understates the curvature of
// the likely ones.
void Sites::SettleMeans(SiteSolver& solver) {
  constexpr double kMomentum = 0.6;
  constexpr double kLongestMove =
      2;  // of any latent value in one step, in units of the link's width
  constexpr int kMostSteps = 12;
  const auto classes = static_cast<double>(likelihood_.free_functions() + 1);
  const double rate = std::min(0.5, 3 / classes);
  const int steps = std::min(static_cast<int>(std::ceil(2 * std::sqrt(classes))), kMostSteps);
  const Vector sharpness =
      (1 + (likelihood_.flattening() * (posterior_.variance + offset.variance).array())).rsqrt();
  const Matrix start = posterior_.mean;
  Matrix velocity = Matrix::Zero(rows(), nu_.cols());
  Match();
  for (int step = 0; step < steps; ++step) {
    velocity = (kMomentum * velocity) + (rate * (MatchedNu(tilted_, cavities_, lambda_) - nu_));
    const Matrix move = solver.Solve(weights().asDiagonal() * velocity);
    const double trust =
        std::min(1.0, kLongestMove /
                          move.cwiseAbs().rowwise().maxCoeff().cwiseProduct(sharpness).maxCoeff());
    velocity *= trust;
    nu_ += velocity;
    posterior_.mean += trust * move;
    FindCavities();
    Match();
  }
  change_ = (sharpness.asDiagonal() * (posterior_.mean - start)).norm() /
            std::sqrt(static_cast<double>(start.size()));
}

void Sites::Propagate(SiteSolver& solver) {
  if (step_is_due_) Start(std::move(cavities_));
  factored_lambda_ = lambda_;
  posterior_.variance = solver.Factorise(Lambda());
  posterior_.mean = solver.Solve(Nu());
  FindCavities();
  if (steps_ == Steps::kDamped) SettleMeans(solver);
}

void Sites::Update() {
  constexpr double kDamping = 0.7;
  step_is_due_ = steps_ == Steps::kFull;
  if (step_is_due_) return;
  // Changing nu along with lambda leaves the posterior mean where it is.
  const Vector change = kDamping * (MatchedLambda(tilted_, cavities_) - lambda_);
  lambda_ += change;
  nu_ += change.asDiagonal() * posterior_.mean;
}

Marginals Sites::HeldOut(const Vector& variances, const Clusters& clusters) const {
  const Vector own = weights().cwiseMin(1);
  Marginals held_out =
      WithoutSites({posterior_.mean, variances}, own.cwiseProduct(factored_lambda_),
                   own.asDiagonal() * Pulls(), clusters);
  held_out.mean += offset.mean;
  return held_out;
}

}  // namespace gpserve
