#include "core/inference/exact.h"

#include <cmath>
#include <utility>

#include "core/inference/sites.h"
#include "core/math/special.h"

namespace gpserve {

void GaussianApproximation::UseProcess(const Layout& layout, const Covariance& covariance,
                                       Arithmetic arithmetic) {
  posterior_.reset();
  process_.reset();  // so that two never take memory together
  process_ = layout.ProcessOf(covariance, arithmetic, set_.x, job_);
}

void GaussianApproximation::Solve(Observations observations) {
  ForgetHeldOut();
  observations_ = std::move(observations);
  streamed_scale_ = 1;
  posterior_.reset();
  posterior_ = process_->Given(observations_.total_lambda());
  w_ = posterior_->Weights(observations_.total_lambda().cwiseProduct(observations_.target));
  fitted_ = process_->Times(w_);
}

double GaussianApproximation::LogEvidence() const {
  const Vector residual = observations_.target - fitted_;
  const double misfit =
      observations_.total_lambda().dot(residual.cwiseAbs2()) + process_->SquaredRkhsNorm(w_);
  return observations_.weights.dot(
             ((observations_.lambda.array().log() / 2) - kLogSqrtTwoPi).matrix()) -
         ((misfit + posterior_->LogDeterminant()) / 2);
}

Evidence GaussianApproximation::Gradient() const {
  const Vector lambda = observations_.total_lambda();
  const Vector residual = observations_.target - fitted_;
  Evidence evidence{LogEvidence(),
                    InSlots(posterior_->Gradient(w_, lambda.cwiseProduct(residual), 1))};
  evidence.gradient[Hyperparameters::kNoise] =
      (lambda.dot(residual.cwiseAbs2()) + DegreesOfFreedom() - observations_.weights.sum()) / 2;
  return evidence;
}

Marginals GaussianApproximation::LeaveOneOut() const {
  const Vector own =
      observations_.weights.cwiseMin(kMostCopiesLeftOut).cwiseProduct(observations_.lambda);
  Marginals held_out =
      WithoutSites({fitted_, posterior_->Variances()}, streamed_scale_ * own,
                   own.cwiseProduct(observations_.target - fitted_), set_.clusters);
  held_out.variance += process_->missed();
  return held_out;
}

void ExactInference::Use(const Layout& layout, const Hyperparameters& hyper) {
  gaussian_.Use(hyper, layout.rows);
  const Covariance covariance = hyper.covariance();
  const bool delicate = gaussian_.NeedsDoublePrecision(Square(covariance.amplitude));
  UseProcess(layout, covariance, delicate ? Arithmetic::kDouble : layout.arithmetic);
}

Evidence ExactInference::Evaluate(const Layout& layout, const Hyperparameters& hyper,
                                  StoppingRule /*stopping*/) {
  Use(layout, hyper);
  Solve(gaussian_.Observed());
  Evidence evidence = Gradient();
  gaussian_.Complete(hyper, fitted_, evidence);
  return evidence;
}

void ExactInference::Condition(const Layout& layout, const Hyperparameters& hyper,
                               StoppingRule /*stopping*/) {
  Use(layout, hyper);
  Solve(gaussian_.Observed(process_->missed()));
}

void ExactInference::Stream() {
  ForgetHeldOut();
  streamed_scale_ = set_.weights.sum() / observations_.weights.sum();
  posterior_->Stream(set_.x, gaussian_.OfAllRows(process_->missed().mean()), set_.weights.sum(),
                     streamed_scale_, w_);
  fitted_ = process_->Times(w_);
}

double ExactInference::MissedNats() const {
  return set_.Mean(process_->missed().cwiseQuotient(gaussian_.Noises() + HeldOut().variance));
}

void FisherScoring::Condition(const Layout& layout, const Hyperparameters& hyper,
                              StoppingRule stopping) {
  constexpr double kLongestStep = 1.5;
  UseProcess(layout, hyper.covariance(), layout.arithmetic);
  auto f = f_.head(layout.rows);
  for (int step = 0; step < stopping.most_steps; ++step) {
    job_.Checkpoint();
    const Derivatives at = likelihood_.At(0, {f, Vector::Zero(f.size())});
    Solve({f + at.gradient.col(0).cwiseQuotient(at.curvature), at.curvature,
           likelihood_.weights().head(f.size())});
    const Vector change = fitted_ - f;
    f += change.cwiseMax(-kLongestStep).cwiseMin(kLongestStep);
    if (std::sqrt(change.squaredNorm() / static_cast<double>(f.size())) <= stopping.tolerance)
      return;
  }
}

}  // namespace gpserve
