#include "core/inference/expectation_propagation.h"

#include <cmath>

#include "core/process/predictor.h"

namespace gpserve {

constexpr Index kSitesAtOnce = 256;
constexpr double kDamping = 0.7;
constexpr double kMomentum = 0.6;
constexpr double kLongestMove = 2;  // of any latent value in one step, in units of the link's width
constexpr double kLeastKept = 1e-3;  // of a precision, when a site is taken out of it
constexpr int kMostInnerSteps = 12;

void ExpectationPropagation::Start(const Marginals& guess, const Vector& prior_mean) {
  lambda_.resize(guess.mean.rows());
  nu_.resizeLike(guess.mean);
  ForBlocks(job_, lambda_.size(), kSitesAtOnce, [&](Index first, Index count) {
    const auto mean = guess.mean.middleRows(first, count);
    const Derivatives at = likelihood_.At(
        first, {mean.rowwise() + prior_mean.transpose(), guess.variance.segment(first, count)});
    lambda_.segment(first, count) = at.curvature;
    nu_.middleRows(first, count) = at.gradient + (at.curvature.asDiagonal() * mean);
  });
}

void ExpectationPropagation::MatchMoments(const Vector& missed, Update& update) const {
  const auto free = static_cast<double>(likelihood_.free_functions());
  ForBlocks(job_, lambda_.size(), kSitesAtOnce, [&](Index first, Index count) {
    Marginals cavities{Matrix(count, f_.cols()), Vector(count)};
    for (Index k = 0, i = first; k < count; ++k, ++i) {
      const double own = OwnShare(i) * variance_[i];
      const double widen = 1 / std::max(1 - (lambda_[i] * own), kLeastKept);
      cavities.mean.row(k) = (f_.row(i) - (own * nu_.row(i))) * widen;
      cavities.variance[k] = variance_[i] * widen;
    }
    const Derivatives tilted =
        likelihood_.At(first, {cavities.mean.rowwise() + prior_mean().transpose(),
                               cavities.variance + missed.segment(first, count)});
    for (Index k = 0, i = first; k < count; ++k, ++i) {
      const auto cavity = cavities.mean.row(k);
      const double variance = cavities.variance[k];
      const double pull = 1 + (lambda_[i] * variance);
      update.nu.row(i) = (tilted.gradient.row(k) * pull) + (lambda_[i] * cavity);
      update.lambda[i] =
          tilted.curvature[k] / std::max(1 - (variance * tilted.curvature[k]), kLeastKept);
      const double exponent = (2 * cavity.dot(nu_.row(i))) + (variance * nu_.row(i).squaredNorm()) -
                              (lambda_[i] * cavity.squaredNorm());
      update.log_normaliser[i] =
          tilted.value[k] + (((free * std::log(pull)) - (exponent / pull)) / 2);
    }
  });
}

void ExpectationPropagation::Sweep() {
  const double started = job_.Seconds();
  const Index n = lambda_.size();
  const auto free = static_cast<double>(likelihood_.free_functions());
  ForgetHeldOut();
  factored_lambda_ = lambda_;
  posterior_.reset();  // so that two never take memory together
  posterior_ = process_->Given(Lambda());
  variance_ = points_ ? Vector::Zero(n) : posterior_->Variances();
  const Vector missed = with_missed_ && !points_ ? process_->missed() : Vector::Zero(n);
  const Vector sharpness = (1 + (likelihood_.flattening() * (variance_ + missed).array())).rsqrt();

  Update update{Matrix(n, nu_.cols()), Vector(n), Vector(n)};
  w_ = posterior_->Weights(Nu());
  f_ = process_->Times(w_);
  MatchMoments(missed, update);

  // The factorisation is the cost, so nu takes several cheap steps for each one of lambda. They are
  // shorter with many classes, where the shared lambda understates the curvature of the likely
  // ones.
  const double rate = std::min(0.5, 3 / (free + 1));
  const int steps = std::min(static_cast<int>(std::ceil(2 * std::sqrt(free + 1))), kMostInnerSteps);
  const Matrix start = f_;
  Matrix velocity = Matrix::Zero(n, nu_.cols());
  for (int step = 0; step < steps; ++step) {
    velocity = (kMomentum * velocity) + (rate * (update.nu - nu_));
    const Matrix dw = posterior_->Weights(weights().asDiagonal() * velocity);
    const Matrix df = process_->Times(dw);
    const double longest = df.cwiseAbs().rowwise().maxCoeff().cwiseProduct(sharpness).maxCoeff();
    const double trust = std::min(1.0, kLongestMove / longest);
    velocity *= trust;
    nu_ += velocity;
    w_ += trust * dw;
    f_ += trust * df;
    MatchMoments(missed, update);
  }
  log_evidence_ = weights().dot(update.log_normaliser) +
                  ((Nu().cwiseProduct(f_).sum() - (free * posterior_->LogDeterminant())) / 2);

  // Changing nu along with lambda leaves the posterior mean where it is.
  factored_nu_ = nu_;
  const Vector change = kDamping * (update.lambda - lambda_);
  lambda_ += change;
  nu_ += change.asDiagonal() * f_;
  change_ =
      (sharpness.asDiagonal() * (f_ - start)).norm() / std::sqrt(static_cast<double>(f_.size()));
  seconds_ = job_.Seconds() - started;
}

void ExpectationPropagation::Settle(Effort effort) {
  for (int sweep = 0; sweep < effort.most_steps; ++sweep) {
    if (change_ < effort.tolerance || !job_.CanAfford(seconds_)) return;
    Sweep();
  }
}

void ExpectationPropagation::Fit(const Layout& layout, const Hyperparameters& hyper,
                                 bool with_missed, Effort effort) {
  posterior_.reset();
  process_.reset();  // so that two never take memory together
  process_ = layout.ProcessOf(hyper.covariance(), layout.arithmetic, set_.x, job_);
  outputs_ = likelihood_.OutputsAt(hyper);
  with_missed_ = with_missed;
  if (lambda_.size() == 0) {
    Hyperparameters unit = hyper;
    unit.Fix(Hyperparameters::kAmplitude, 0);
    Start({Matrix::Zero(layout.rows, likelihood_.functions()), Vector::Ones(layout.rows)},
          likelihood_.OutputsAt(unit).offset);
    Sweep();
  }
  Sweep();
  Settle(effort);
}

Evidence ExpectationPropagation::Evaluate(const Layout& layout, const Hyperparameters& hyper,
                                          Effort effort) {
  Fit(layout, hyper, /*with_missed=*/false, effort);
  const Vector lambda = factored_lambda_.cwiseProduct(weights());
  const Matrix residual = (weights().asDiagonal() * factored_nu_) - (lambda.asDiagonal() * f_);
  CovarianceGradient by = posterior_->Gradient(w_, residual, likelihood_.free_functions());
  by.amplitude += residual.colwise().sum().dot(outputs_.offset_slope);
  return {log_evidence_, InSlots(process_->covariance(), by)};
}

void ExpectationPropagation::Condition(const Layout& layout, const Hyperparameters& hyper,
                                       Effort effort) {
  Fit(layout, hyper, /*with_missed=*/true, effort);
}

void ExpectationPropagation::TakeRows(const Layout& layout, const Hyperparameters& hyper,
                                      Effort effort) {
  if (layout.rows == process_->rows()) return;
  const auto [mean, variance] = Predictor::Of(Expand())->At(set_.First(layout.rows));
  Start({mean, variance}, prior_mean());
  Condition(layout, hyper, effort);
}

Marginals ExpectationPropagation::LeaveOneOut() const {
  Marginals held_out{f_, points_ ? posterior_->Variances() : variance_};
  for (Index i = 0; i < f_.rows(); ++i) {
    const double own = OwnShare(i) * held_out.variance[i];
    const double widen = 1 / std::max(1 - (factored_lambda_[i] * own), kLeastKept);
    held_out.mean.row(i) =
        ((f_.row(i) - (own * factored_nu_.row(i))) * widen) + prior_mean().transpose();
    held_out.variance[i] = (held_out.variance[i] * widen) + process_->missed()[i];
  }
  return held_out;
}

void ExpectationPropagation::Stream() {
  const Vector lambda = Lambda();
  const double weight = likelihood_.weights().sum();
  const double scale = weight / weights().sum();
  const Vector in_basis = HeldOut().variance - process_->missed();
  const double variance = lambda.dot(process_->missed() + (in_basis / scale)) / lambda.sum();
  const auto of_rows = [&](Index first, View<float> f) {
    return likelihood_.DifferentiateAround(first, f, prior_mean(), variance);
  };
  posterior_->Stream(set_.x, of_rows, weight, scale, w_);
}

double ExpectationPropagation::MissedNats() const {
  return static_cast<double>(likelihood_.free_functions()) * Lambda().dot(process_->missed()) /
         HeldWeight();
}

Vector ExpectationPropagation::Importance(Index rows) const {
  if (rows != lambda_.size()) return Approximation::Importance(rows);
  const Vector wrong = 1 - HeldOutScores().array().exp();
  return (wrong.array() + (0.2 * wrong.mean()) + 1e-6) * weights().array();
}

}  // namespace gpserve
