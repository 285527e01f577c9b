#include "core/likelihood/gaussian.h"

#include <algorithm>

#include "core/distribution/grid.h"
#include "core/math/special.h"

namespace gpserve {

using Slot = Hyperparameters::Slot;

constexpr double kLeastNoiseInSingle = 1e-3;  // as a share of the prior variance
// Below this the variance is lost to rounding. As a floor on the noise, it makes the evidence
// prefer an amplitude small enough to leave room for the real noise.
constexpr double kLeastNoiseInDouble = 6e-12;
constexpr double kOutlierSds = 5;
constexpr double kNoTrust = 1e-6;

GaussianLikelihood::GaussianLikelihood(const NumericTarget& target, const Vector& weights,
                                       Index held, bool robust)
    : target_(target),
      weights_(weights),
      robust_(robust),
      log_relative_noise_(Vector::Zero(held)),
      streamed_noise_(Vector::Zero(weights.size())),
      trust_(Vector::Ones(held)) {
  for (Index i = 0; robust && i < held; ++i) {
    if (target.y[i] < target.tame.low || target.y[i] > target.tame.high) trust_[i] = kNoTrust;
  }
}

Derivatives GaussianLikelihood::At(Index first, Marginals f) const {
  const Index n = f.variance.size();
  const Eigen::ArrayXd total =
      f.variance.array() + (noise_ * log_relative_noise_.segment(first, n).array().exp());
  const Eigen::ArrayXd errors = warped_.target.segment(first, n) - f.mean.col(0);
  return {-kLogSqrtTwoPi - ((total.log() + (errors.square() / total)) / 2), errors / total,
          total.inverse()};
}

Derivatives GaussianLikelihood::Judged(const Marginals& held_out) const {
  const Index n = held_out.variance.size();
  const StudentErrors errors = Errors(held_out, log_relative_noise_);
  const Vector curvature =
      (kStudentDegrees + 1) / ((kStudentDegrees + errors.ratios) * errors.factor *
                               (Noises().head(n) + held_out.variance).array());
  return {errors.scores, curvature.cwiseProduct(warped_.target.head(n) - held_out.mean.col(0)),
          curvature};
}

double GaussianLikelihood::Dispersion(const Marginals& held_out) const {
  return Trusted().dot(SquaredErrors(held_out).cwiseQuotient(Noises() + held_out.variance)) /
         Trusted().sum();
}

GaussianLikelihood::Warped GaussianLikelihood::WarpTargets(const OutputWarp& warp,
                                                           Index rows) const {
  Warped warped{Vector(rows), Vector(rows)};
  for (Index i = 0; i < rows; ++i) {
    const double y =
        robust_ ? std::clamp(target_.y[i], target_.tame.low, target_.tame.high) : target_.y[i];
    warped.target[i] = warp(y);
    warped.log_slope[i] = warp.LogSlope(y);
  }
  return warped;
}

void GaussianLikelihood::Use(const Hyperparameters& hyper, Index rows) {
  if (robust_) warp_ = target_.Warp(std::exp(hyper[Slot::kKnee]));
  noise_ =
      std::exp(hyper[Slot::kNoise]) + (kLeastNoiseInDouble * Square(hyper.covariance().amplitude));
  warped_ = WarpTargets(warp_, rows);
}

bool GaussianLikelihood::NeedsDoublePrecision(double variance) const {
  const double typical = noise_ / (-log_relative_noise_.head(rows())).array().exp().mean();
  return !robust_ || typical <= kLeastNoiseInSingle * variance;
}

Vector GaussianLikelihood::Rounding() const {
  return ((robust_ ? target_.width : 0) * warped_.log_slope.array().exp()).square() / 12;
}

Observations GaussianLikelihood::Observed() const {
  return {warped_.target, (-log_relative_noise_.head(rows())).array().exp() / noise_, Trusted()};
}

Observations GaussianLikelihood::Observed(const Vector& missed) const {
  return {warped_.target, (Noises() + missed + Rounding()).cwiseInverse(), Trusted()};
}

void GaussianLikelihood::Complete(const Hyperparameters& hyper, const Vector& fitted,
                                  Evidence& evidence) const {
  const double through_floor =
      evidence.gradient[Slot::kNoise] * (1 - (std::exp(hyper[Slot::kNoise]) / noise_));
  evidence.gradient[Slot::kNoise] -= through_floor;
  evidence.gradient[Slot::kAmplitude] += 2 * through_floor;
  if (!robust_) return;
  constexpr double kNudge = 1e-5;
  const Observations observed = Observed();
  const Warped nudged = WarpTargets(target_.Warp(std::exp(hyper[Slot::kKnee] + kNudge)), rows());
  const Vector pull = observed.total_lambda().cwiseProduct(warped_.target - fitted);
  evidence.value += observed.weights.dot(warped_.log_slope);
  evidence.gradient[Slot::kKnee] = (observed.weights.dot(nudged.log_slope - warped_.log_slope) -
                                    pull.dot(nudged.target - warped_.target)) /
                                   kNudge;
}

std::function<double(Index, View<float>)> GaussianLikelihood::OfAllRows(double missed) const {
  Vector lambda = ((noise_ * streamed_noise_.array().exp()) + missed).inverse();
  return [this, target = WarpTargets(warp_, weights_.size()).target, lambda = std::move(lambda)](
             Index first, View<float> f) {
    double sum = 0;
    for (Index i = first; i < first + f.rows(); ++i) {
      const double error = target[i] - f(i - first, 0);
      const double reach = robust_ ? kOutlierSds / std::sqrt(lambda[i]) : INFINITY;
      const double heard = std::clamp(error, -reach, reach);
      const double pull = weights_[i] * lambda[i] * heard;
      f(i - first, 0) = static_cast<float>(pull);
      sum -= pull * (error - (heard / 2));
    }
    return sum;
  };
}

Vector GaussianLikelihood::SquaredErrors(const Marginals& held_out) const {
  const Index n = held_out.variance.size();
  return (warped_.target.head(n) - held_out.mean.col(0)).cwiseAbs2() + Rounding().head(n);
}

StudentErrors GaussianLikelihood::Errors(const Marginals& held_out,
                                         const Vector& log_relative_noise) const {
  const Index n = held_out.variance.size();
  const Vector noises = noise_ * log_relative_noise.head(n).array().exp();
  return {SquaredErrors(held_out), noises + held_out.variance, weights_.head(n)};
}

void GaussianLikelihood::Reweight(Vector log_relative_noise, const Marginals& held_out) {
  log_relative_noise_ = std::move(log_relative_noise);
  const Eigen::ArrayXd trust =
      (Square(kOutlierSds) / Errors(held_out, log_relative_noise_).ratios).square();
  for (Index i = 0; i < trust_.size(); ++i) {
    if (trust_[i] > kNoTrust) trust_[i] = std::clamp(trust[i], 2 * kNoTrust, 1.0);
  }
}

}  // namespace gpserve
