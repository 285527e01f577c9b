#include "core/inference/expectation_propagation.h"

#include "core/process/predictor.h"

namespace gpserve {

void ExpectationPropagation::Start(Marginals guess, const Vector& prior_mean) {
  sites_.offset = {prior_mean.transpose().replicate(guess.mean.rows(), 1),
                   Vector::Zero(guess.mean.rows())};
  sites_.Start(std::move(guess));
}

Vector ExpectationPropagation::Factorise(const Vector& lambda) {
  posterior_.reset();  // so that two never take memory together
  posterior_ = process_->Given(lambda);
  return points_ ? Vector::Zero(lambda.size()) : posterior_->Variances();
}

void ExpectationPropagation::Sweep() {
  const double started = job_.Seconds();
  const Index n = sites_.rows();
  ForgetHeldOut();
  sites_.offset = {prior_mean().transpose().replicate(n, 1),
                   with_missed_ && !points_ ? process_->missed() : Vector::Zero(n)};
  sites_.Propagate(*this);
  const Matrix nu = Nu();
  w_ = posterior_->Weights(nu);
  const auto free = static_cast<double>(likelihood_.free_functions());
  log_evidence_ = sites_.LogNormaliser() +
                  ((nu.cwiseProduct(f()).sum() - (free * posterior_->LogDeterminant())) / 2);
  sites_.Update();
  if (adapt_) {
    Marginals held_out = sites_.HeldOut(sites_.posterior().variance, set_.clusters);
    held_out.variance += sites_.offset.variance;
    adapt_(held_out);
  }
  seconds_ = job_.Seconds() - started;
}

void ExpectationPropagation::Settle(StoppingRule stopping) {
  for (int sweep = 0; sweep < stopping.most_steps; ++sweep) {
    if (sites_.change() < stopping.tolerance || !job_.CanAfford(seconds_)) return;
    Sweep();
  }
}

void ExpectationPropagation::Fit(const Layout& layout, const Hyperparameters& hyper,
                                 bool with_missed, StoppingRule stopping) {
  posterior_.reset();
  process_.reset();  // so that two never take memory together
  process_ = layout.ProcessOf(hyper.covariance(), layout.arithmetic, set_.x, job_);
  outputs_ = likelihood_.OutputsAt(hyper);
  with_missed_ = with_missed;
  if (sites_.rows() == 0) {
    Hyperparameters unit = hyper;
    unit.Fix(Hyperparameters::kAmplitude, 0);
    Start({Matrix::Zero(layout.rows, likelihood_.functions()), Vector::Ones(layout.rows)},
          likelihood_.OutputsAt(unit).offset);
    Sweep();
  }
  Sweep();
  Settle(stopping);
}

Evidence ExpectationPropagation::Evaluate(const Layout& layout, const Hyperparameters& hyper,
                                          StoppingRule stopping) {
  Fit(layout, hyper, /*with_missed=*/false, stopping);
  const Matrix residual = weights().asDiagonal() * sites_.Pulls();
  CovarianceGradient by = posterior_->Gradient(w_, residual, likelihood_.free_functions());
  by.amplitude += residual.colwise().sum().dot(outputs_.offset_slope);
  return {log_evidence_, InSlots(by)};
}

void ExpectationPropagation::Condition(const Layout& layout, const Hyperparameters& hyper,
                                       StoppingRule stopping) {
  Fit(layout, hyper, /*with_missed=*/true, stopping);
}

void ExpectationPropagation::TakeRows(const Layout& layout, const Hyperparameters& hyper,
                                      StoppingRule stopping) {
  if (layout.rows == process_->rows()) return;
  const auto [mean, variance] = Predictor::Of(Expand())->At(set_.First(layout.rows));
  Start({mean, variance}, prior_mean());
  Condition(layout, hyper, stopping);
}

Marginals ExpectationPropagation::LeaveOneOut() const {
  Marginals held_out = sites_.HeldOut(
      points_ ? posterior_->Variances() : sites_.posterior().variance, set_.clusters);
  held_out.variance += process_->missed();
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
  if (rows != sites_.rows() || adapt_) return Approximation::Importance(rows);
  const Vector wrong = 1 - HeldOutScores().array().exp();
  return (wrong.array() + (0.2 * wrong.mean()) + 1e-6) * weights().array();
}

}  // namespace gpserve
