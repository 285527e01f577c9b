#include "core/inference/gaussian_posterior.h"

#include <algorithm>
#include <utility>

#include "core/math/special.h"
#include "core/process/sparse_posterior.h"

namespace gpserve {
namespace {

class GaussianLikelihood final : public Likelihood {
 public:
  explicit GaussianLikelihood(const Observations& observations) : observations_(observations) {}

  double Differentiate(Index first, View<float> f) const override {
    double sum = 0;
    for (Index i = first; i < first + f.rows(); ++i) {
      const double residual = observations_.target[i] - f(i - first, 0);
      const double reach = observations_.reach / std::sqrt(observations_.lambda[i]);
      const double heard = std::clamp(residual, -reach, reach);
      const double pull = observations_.weights[i] * observations_.lambda[i] * heard;
      f(i - first, 0) = static_cast<float>(pull);
      sum -= pull * (residual - (heard / 2));
    }
    return sum;
  }

 private:
  const Observations& observations_;
};

}  // namespace

GaussianPosterior::GaussianPosterior(const Process& process, Observations observations)
    : process_(&process),
      observations_(std::move(observations)),
      posterior_(process.Given(observations_.total_lambda())),
      w_(posterior_->Weights(observations_.total_lambda().cwiseProduct(observations_.target))),
      fitted_(process.Times(w_)) {}

void GaussianPosterior::Extend(Features x, const Observations& all) {
  gram_scale_ = all.weights.sum() / observations_.weights.sum();
  dynamic_cast<SparsePosterior&>(*posterior_)
      .Extend(x, GaussianLikelihood(all), all.weights.sum(), gram_scale_, w_);
  fitted_ = process_->Times(w_);
}

double GaussianPosterior::LogEvidence() const {
  const Vector residual = observations_.target - fitted_;
  const double misfit =
      observations_.total_lambda().dot(residual.cwiseAbs2()) + process_->SquaredRkhsNorm(w_);
  return observations_.weights.dot(
             ((observations_.lambda.array().log() / 2) - kLogSqrtTwoPi).matrix()) -
         ((misfit + posterior_->LogDeterminant()) / 2);
}

Evidence GaussianPosterior::Gradient() const {
  const Vector lambda = observations_.total_lambda();
  const Vector residual = observations_.target - fitted_;
  Evidence evidence{LogEvidence(),
                    InSlots(posterior_->Gradient(w_, lambda.cwiseProduct(residual), 1))};
  evidence.gradient[Hyperparameters::kNoise] =
      (lambda.dot(residual.cwiseAbs2()) + DegreesOfFreedom() - observations_.weights.sum()) / 2;
  return evidence;
}

GaussianPosterior::HeldOut GaussianPosterior::LeaveOneOut() const {
  HeldOut held_out{fitted_, posterior_->Variances()};
  for (Index i = 0; i < fitted_.size(); ++i) {
    const double own =
        std::min(observations_.weights[i], kMostCopiesLeftOut) * observations_.lambda[i];
    held_out.variance[i] /= std::max(1 - (gram_scale_ * own * held_out.variance[i]), 1e-6);
    held_out.mean[i] -= own * held_out.variance[i] * (observations_.target[i] - fitted_[i]);
  }
  return held_out;
}

}  // namespace gpserve
