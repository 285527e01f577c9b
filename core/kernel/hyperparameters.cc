#include "core/kernel/hyperparameters.h"

#include <algorithm>

#include "core/math/special.h"

namespace gpserve {

Hyperparameters::Hyperparameters(Covariance form)
    : form_(std::move(form)),
      values_(Vector::Zero(std::ssize(form_.kernels) * slots_of_a_kernel())),
      priors_(static_cast<size_t>(values_.size())) {
  for (Index first = 0; const RadialKernel& kernel : form_.kernels) {
    if (kernel.shape > 0) Fix(first + kShape, std::log(kernel.shape));
    first += slots_of_a_kernel();
  }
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
  for (Index first = 0; RadialKernel & kernel : covariance.kernels) {
    const auto own = values_.segment(first, slots_of_a_kernel());
    if (is_free(first + kShape)) {
      kernel.shape =
          std::clamp(std::exp(own[kShape]), kernel.family->least_shape, kernel.family->most_shape);
    }
    kernel.inverse_lengths.array() *= (-own[kScale] - own.tail(dimensions()).array()).exp();
    kernel.amplitude = std::exp(own[kAmplitude]);
    first += slots_of_a_kernel();
  }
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

Vector InSlots(const Covariance& at, const CovarianceGradient& by) {
  using Slot = Hyperparameters::Slot;
  const Index d = at.dimensions();
  Matrix slots = Matrix::Zero(std::ssize(at.kernels), Slot::kOffsets + d);
  slots(0, Slot::kTrendScale) = by.trend_scale;
  for (Index k = 0; const RadialKernel& kernel : at.kernels) {
    const Index first = k * (d + 2);
    const Vector lengths = by.correlation.segment(first, d);
    slots.row(k).tail(d) = lengths;
    slots(k, Slot::kScale) = lengths.sum();
    slots(k, Slot::kShape) = by.correlation[first + d];
    slots(k, Slot::kAmplitude) = at.Share(kernel) * by.amplitude;
    if (k > 0) {
      // Raising every amplitude alike leaves the correlation as it is.
      slots(k, Slot::kAmplitude) += by.correlation[first - 1];
      slots(0, Slot::kAmplitude) -= by.correlation[first - 1];
    }
    ++k;
  }
  return ToVector(SpanOf(slots));
}

}  // namespace gpserve
