#include "core/kernel/hyperparameters.h"

#include <algorithm>

#include "core/math/special.h"

namespace gpserve {

Hyperparameters::Hyperparameters(Profile profile, Trend trend, Index dimensions)
    : profile_(profile),
      trend_(trend),
      values_(Vector::Zero(kOffsets + dimensions)),
      priors_(static_cast<size_t>(values_.size())) {
  if (profile.smoothness > 0) Fix(kSmoothness, std::log(profile.smoothness));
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
  Profile profile = profile_;
  if (is_free(kSmoothness)) profile.smoothness = std::exp(values_[kSmoothness]);
  if (profile.family == Profile::Family::kMatern) {
    profile.smoothness =
        std::clamp(profile.smoothness, Profile::kRoughestOrder, Profile::kSmoothestOrder);
  }
  return {.profile = profile,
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
  gradient[Hyperparameters::kSmoothness] = by.smoothness;
  gradient.tail(by.lengths.size()) = by.lengths;
  return gradient;
}

Evidence Learn(Refit refit, Climb climb, Job& job, Hyperparameters& hyper) {
  const Index moving = climb.offsets ? hyper.size() : Index{Hyperparameters::kOffsets};
  // The smoothness has to move further than the others to change as much.
  const auto stride = [](Index slot) { return slot == Hyperparameters::kSmoothness ? 2 : 1; };
  Vector sizes(moving);
  for (Index i = 0; i < moving; ++i)
    sizes[i] = std::min(stride(i) * climb.first_step, hyper.prior(i).spread / 2);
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
      if (turn > 0) sizes[i] = std::min(1.2 * sizes[i], stride(i) * climb.longest_step);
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

void Polish(Refit refit, const Vector& information, ModeSearch search, Hyperparameters& hyper) {
  // In units of the priors' spreads, this is the search for a mode under a standard normal prior.
  Vector spreads(hyper.size());
  Matrix standard(hyper.size(), 1);
  for (Index i = 0; i < hyper.size(); ++i) {
    spreads[i] = hyper.prior(i).spread;
    standard(i, 0) = hyper.is_free(i) ? (hyper[i] - hyper.prior(i).centre) / spreads[i] : 0;
  }
  const auto unbounded = [&](const Matrix& at, Index i) {
    return hyper.prior(i).centre + (spreads[i] * at(i, 0));
  };
  const auto move_to = [&](const Matrix& at) {
    for (Index i = 0; i < hyper.size(); ++i) hyper.Set(i, unbounded(at, i));
  };
  const auto log_likelihood = [&](const Matrix& at) {
    move_to(at);
    Evidence evidence = refit(hyper);
    // Past a limit, the evidence is replaced by a parabola that leads back.
    for (Index i = 0; i < hyper.size(); ++i) {
      const double beyond = unbounded(at, i) - hyper[i];
      if (beyond == 0) continue;
      evidence.value += beyond * (evidence.gradient[i] - (information[i] * beyond / 2));
      evidence.gradient[i] -= information[i] * beyond;
    }
    return Slope{evidence.value, evidence.gradient.cwiseProduct(spreads)};
  };
  const Vector variances = (1 + (information.array() * spreads.array().square())).inverse();
  FindMode(
      log_likelihood, [&](const Matrix& slope) -> Matrix { return variances.asDiagonal() * slope; },
      search, standard);
  move_to(standard);
}

}  // namespace gpserve
