#include "core/inference/expectation_propagation.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"
#include "core/process/sparse_posterior.h"

namespace gpserve {
namespace {

constexpr Index kBlock = 2048;
constexpr double kDamping = 0.7;
constexpr double kMomentum = 0.6;
constexpr double kLongestMove = 2;  // of any latent value in one step, in units of the link's width
constexpr double kLeastKept = 1e-3;  // of a precision, when a site is taken out of it
constexpr int kMostInnerSteps = 12;

}  // namespace

ExpectationPropagation::ExpectationPropagation(const LabelledRows& rows, Inference inference,
                                               const Vector& prior_mean, const Moments& guess,
                                               Job& job)
    : rows_(&rows),
      inference_(inference),
      job_(&job),
      lambda_(guess.mean.rows()),
      nu_(guess.mean.rowwise() + prior_mean.transpose()) {
  ForBlocks(job, lambda_.size(), kBlock, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      lambda_[i] = rows.link->Tilt(rows.labels[i], SpanOf(nu_.row(i)), guess.variance[i]).curvature;
      nu_.row(i) += lambda_[i] * guess.mean.row(i);
    }
  });
}

void ExpectationPropagation::MatchMoments(const Vector& missed, Update& update) const {
  const auto free = static_cast<double>(rows_->frequencies.size() - 1);
  ForBlocks(*job_, lambda_.size(), kBlock, [&](Index first, Index count) {
    Eigen::RowVectorXd cavity(f_.cols());
    for (Index i = first; i < first + count; ++i) {
      const double lambda = lambda_[i];
      const double own = OwnShare(i) * variance_[i];
      const double widen = 1 / std::max(1 - (lambda * own), kLeastKept);
      const double variance = variance_[i] * widen;
      cavity = (f_.row(i) - (own * nu_.row(i))) * widen;

      auto gradient = update.nu.row(i);
      gradient = cavity + prior_mean_.transpose();
      const auto tilted =
          rows_->link->Tilt(rows_->labels[i], SpanOf(gradient), variance + missed[i]);
      const double pull = 1 + (lambda * variance);
      gradient = (gradient * pull) + (lambda * cavity);
      update.lambda[i] = tilted.curvature / std::max(1 - (variance * tilted.curvature), kLeastKept);

      const double exponent = (2 * cavity.dot(nu_.row(i))) + (variance * nu_.row(i).squaredNorm()) -
                              (lambda * cavity.squaredNorm());
      update.log_normaliser[i] =
          tilted.log_probability + (((free * std::log(pull)) - (exponent / pull)) / 2);
    }
  });
}

double ExpectationPropagation::Sweep(const Process& process, bool with_missed) {
  const Index n = lambda_.size();
  const Index classes = rows_->frequencies.size();
  const ClassLink& link = *rows_->link;
  const bool points = inference_ == Inference::kLaplace;
  prior_mean_ = link.PriorMean(rows_->frequencies, Square(process.covariance().amplitude));
  factored_lambda_ = lambda_;
  posterior_.reset();  // so that two never take memory together
  posterior_ = process.Given(Lambda());
  variance_ = points ? Vector::Zero(n) : posterior_->Variances();
  const Vector missed = with_missed && !points ? process.missed() : Vector::Zero(n);
  const Vector sharpness = (1 + (link.flattening() * (variance_ + missed).array())).rsqrt();

  Update update{Matrix(n, link.functions()), Vector(n), Vector(n)};
  w_ = posterior_->Weights(Nu());
  f_ = process.Times(w_);
  MatchMoments(missed, update);

  // The factorisation is the cost, so nu takes several cheap steps for each one of lambda. They are
  // shorter with many classes, where the shared lambda understates the curvature of the likely
  // ones.
  const double rate = std::min(0.5, 3 / static_cast<double>(classes));
  const int steps = std::min(static_cast<int>(std::ceil(2 * std::sqrt(classes))), kMostInnerSteps);
  const Matrix start = f_;
  Matrix velocity = Matrix::Zero(n, link.functions());
  for (int step = 0; step < steps; ++step) {
    velocity = (kMomentum * velocity) + (rate * (update.nu - nu_));
    const Matrix dw = posterior_->Weights(weights().asDiagonal() * velocity);
    const Matrix df = process.Times(dw);
    const double longest = df.cwiseAbs().rowwise().maxCoeff().cwiseProduct(sharpness).maxCoeff();
    const double trust = std::min(1.0, kLongestMove / longest);
    velocity *= trust;
    nu_ += velocity;
    w_ += trust * dw;
    f_ += trust * df;
    MatchMoments(missed, update);
  }
  log_evidence_ = weights().dot(update.log_normaliser) +
                  ((Nu().cwiseProduct(f_).sum() -
                    (static_cast<double>(classes - 1) * posterior_->LogDeterminant())) /
                   2);

  // Changing nu along with lambda leaves the posterior mean where it is.
  factored_nu_ = nu_;
  const Vector change = kDamping * (update.lambda - lambda_);
  lambda_ += change;
  nu_ += change.asDiagonal() * f_;
  return (sharpness.asDiagonal() * (f_ - start)).norm() / std::sqrt(static_cast<double>(f_.size()));
}

Evidence ExpectationPropagation::Gradient(const Process& process) const {
  const Vector lambda = factored_lambda_.cwiseProduct(weights());
  const Matrix residual = (weights().asDiagonal() * factored_nu_) - (lambda.asDiagonal() * f_);
  Evidence evidence{log_evidence_,
                    InSlots(posterior_->Gradient(w_, residual, rows_->frequencies.size() - 1))};
  // The prior mean grows with the amplitude, to keep predicting the class frequencies.
  const double flat = rows_->link->flattening() * Square(process.covariance().amplitude);
  evidence.gradient[Hyperparameters::kAmplitude] +=
      residual.colwise().sum().dot(prior_mean_) * flat / (1 + flat);
  return evidence;
}

Moments ExpectationPropagation::LeaveOneOut(const Process& process) const {
  Moments held_out{f_, inference_ == Inference::kLaplace ? posterior_->Variances() : variance_};
  for (Index i = 0; i < f_.rows(); ++i) {
    const double own = OwnShare(i) * held_out.variance[i];
    const double widen = 1 / std::max(1 - (factored_lambda_[i] * own), kLeastKept);
    held_out.mean.row(i) =
        ((f_.row(i) - (own * factored_nu_.row(i))) * widen) + prior_mean_.transpose();
    held_out.variance[i] = (held_out.variance[i] * widen) + process.missed()[i];
  }
  return held_out;
}

void ExpectationPropagation::Extend(const Process& process, Features x, const Moments& held_out) {
  const Vector lambda = Lambda();
  const double scale = rows_->weights.sum() / weights().sum();
  const Vector in_basis = held_out.variance - process.missed();
  const double variance = lambda.dot(process.missed() + (in_basis / scale)) / lambda.sum();
  dynamic_cast<SparsePosterior&>(*posterior_)
      .Extend(x, ClassLikelihood(*rows_, prior_mean_, variance), rows_->weights.sum(), scale, w_);
}

}  // namespace gpserve
