#include "core/kernel/hyperparameters.h"

#include <algorithm>

#include "core/math/special.h"

namespace gpserve {

Hyperparameters::Hyperparameters(Covariance form)
    : form_(std::move(form)),
      values_(Vector::Zero(kOffsets + dimensions())),
      priors_(static_cast<size_t>(values_.size())) {
  if (form_.shape > 0) Fix(kShape, std::log(form_.shape));
}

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
  Covariance covariance = form_;
  covariance.trend_scale = std::exp(values_[kTrendScale]);
  covariance.amplitude = std::exp(values_[kAmplitude]);
  covariance.inverse_lengths.array() *=
      (-values_[kScale] - values_.tail(dimensions()).array()).exp();
  if (is_free(kShape))
    covariance.shape =
        std::clamp(std::exp(values_[kShape]), form_.family->least_shape, form_.family->most_shape);
  return covariance;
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
  using Slot = Hyperparameters::Slot;
  const Vector lengths = by.correlation.head(by.correlation.size() - 1);
  Vector slots = Vector::Zero(Slot::kOffsets + lengths.size());
  slots[Slot::kScale] = lengths.sum();
  slots[Slot::kAmplitude] = by.amplitude;
  slots[Slot::kTrendScale] = by.trend_scale;
  slots[Slot::kShape] = by.correlation[lengths.size()];
  slots.tail(lengths.size()) = lengths;
  return slots;
}

}  // namespace gpserve
