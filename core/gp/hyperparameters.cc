#include "core/gp/hyperparameters.h"

#include <algorithm>

#include "core/math/special.h"

namespace gpserve {

Hyperparameters::Hyperparameters(Kernel kernel, Trend trend, Index dimensions)
    : kernel_(kernel),
      trend_(trend),
      values_(Vector::Zero(kOffsets + dimensions)),
      priors_(static_cast<size_t>(values_.size())) {}

void Hyperparameters::SetPrior(Index slot, Prior prior) {
  priors_[static_cast<size_t>(slot)] = prior;
  values_[slot] = std::clamp(prior.centre, prior.low, prior.high);
}

std::vector<Index> Hyperparameters::FreeSlots() const {
  std::vector<Index> slots;
  for (Index i = 0; i < size(); ++i) {
    if (is_free(i)) slots.push_back(i);
  }
  return slots;
}

void Hyperparameters::Set(Index slot, double value) {
  if (is_free(slot)) values_[slot] = std::clamp(value, prior(slot).low, prior(slot).high);
}

Covariance Hyperparameters::covariance() const {
  return {
      .profile = {kernel_, kernel_ == Kernel::kAdaptive ? std::exp(2 * values_[kSmoothness]) : 0},
      .inverse_lengths = (-values_[kScale] - values_.tail(dimensions()).array()).exp(),
      .amplitude = std::exp(values_[kAmplitude]),
      .trend = trend_,
      .trend_scale = std::exp(values_[kTrendScale])};
}

double Hyperparameters::LogPrior() const {
  double sum = 0;
  for (Index i = 0; i < size(); ++i) {
    if (is_free(i)) sum -= Square((values_[i] - prior(i).centre) / prior(i).spread) / 2;
  }
  return sum;
}

Vector Hyperparameters::LogPriorGradient() const {
  Vector gradient = Vector::Zero(size());
  for (Index i = 0; i < size(); ++i) {
    if (is_free(i)) gradient[i] = (prior(i).centre - values_[i]) / Square(prior(i).spread);
  }
  return gradient;
}

Vector InSlots(const CovarianceGradient& by) {
  Vector gradient = Vector::Zero(Hyperparameters::kOffsets + by.lengths.size());
  gradient[Hyperparameters::kScale] = by.lengths.sum();
  gradient[Hyperparameters::kAmplitude] = by.amplitude;
  gradient[Hyperparameters::kTrendScale] = by.trend_scale;
  gradient[Hyperparameters::kSmoothness] = 2 * by.delta;
  gradient.tail(by.lengths.size()) = by.lengths;
  return gradient;
}

Evidence EvidenceGradient(const Design& design, const Precision& precision, const Vector& lambda,
                          const Matrix& w, const Matrix& residual) {
  const auto [spread, explained] = precision.SumOverFunctions();
  const Matrix inner = (w * w.transpose()) - explained;
  return {.gradient = InSlots(design.PullBack({residual, w, lambda, spread, inner})),
          .degrees_of_freedom = explained.trace()};
}

Evidence Learn(Refit refit, Climb climb, Job& job, Hyperparameters& hyper) {
  const Index moving = climb.offsets ? hyper.size() : Index{Hyperparameters::kOffsets};
  Vector sizes(moving);
  for (Index i = 0; i < moving; ++i)
    sizes[i] = std::min(climb.first_step, hyper.prior(i).spread / 2);
  Vector last_signs = Vector::Zero(moving);

  for (int step = 0;; ++step) {
    const double started = job.Seconds();
    Evidence evidence = refit(hyper);
    if (step == climb.most_steps || !job.CanAfford(job.Seconds() - started)) return evidence;

    const Vector gradient = evidence.gradient + hyper.LogPriorGradient();
    Hyperparameters next = hyper;
    double promise = 0;
    for (Index i = 0; i < moving; ++i) {
      const double sign = gradient[i] > 0 ? 1 : -1;
      const double turn = sign * last_signs[i];
      if (turn > 0) sizes[i] = std::min(1.2 * sizes[i], climb.longest_step);
      if (turn < 0) sizes[i] /= 2;
      next.Set(i, hyper[i] + (sign * sizes[i]));
      promise += gradient[i] * (next[i] - hyper[i]);
      // After an overshoot, wait a step to see which way the others have moved the slope.
      if (turn < 0) next.Set(i, hyper[i]);
      last_signs[i] = turn < 0 ? 0 : sign;
    }
    if (promise < climb.tolerance) return evidence;
    hyper = std::move(next);
  }
}

}  // namespace gpserve
