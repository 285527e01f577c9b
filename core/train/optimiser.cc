#include "core/train/optimiser.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/lbfgs.h"
#include "core/math/linear_algebra.h"
#include "core/math/special.h"

namespace gpserve {

constexpr double kProbe = 0.1;
constexpr double kWidestAxis = 1;  // in log units
constexpr double kNegligibleWeight = 0.01;

void TakeSteps(Climb climb, Job& job, absl::FunctionRef<void()> refit,
               absl::FunctionRef<bool()> move) {
  for (int step = 0;; ++step) {
    const double started = job.Seconds();
    refit();
    if (step == climb.most_steps) return;
    if (step >= climb.fewest_steps && !job.CanAfford(job.Seconds() - started)) return;
    if (!move()) return;
  }
}

void ClimbByRprop(Refit refit, Climb climb, Job& job, Hyperparameters& hyper) {
  using Slot = Hyperparameters::Slot;
  // A kernel's shape has to move further than the others to change as much.
  const auto stride = [&](Index slot) {
    if (slot >= Slot::kOffsets && !climb.offsets) return 0;
    return slot == Slot::kShape ? 2 : 1;
  };
  Vector sizes = Vector::NullaryExpr(hyper.size(), [&](Index i) {
    return std::min(stride(i) * climb.first_step, hyper.prior(i).spread / 2);
  });
  Vector last_signs = Vector::Zero(hyper.size());
  Vector gradient;
  const auto move = [&] {
    Hyperparameters next = hyper;
    double promise = 0;
    for (Index i = 0; i < hyper.size(); ++i) {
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
    if (promise < climb.tolerance) return false;
    hyper = std::move(next);
    return true;
  };
  TakeSteps(climb, job, [&] { gradient = refit(hyper).gradient + hyper.LogPriorGradient(); }, move);
}

void ClimbByLbfgs(Refit refit, Evidence start, const Vector& information, Climb climb, Job& job,
                  Hyperparameters& hyper) {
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
  // Past a limit, the evidence is replaced by a parabola that leads back.
  const auto slope_of = [&](Evidence evidence, const Matrix& at) {
    for (Index i = 0; i < hyper.size(); ++i) {
      const double beyond = unbounded(at, i) - hyper[i];
      if (beyond == 0) continue;
      evidence.value += beyond * (evidence.gradient[i] - (information[i] * beyond / 2));
      evidence.gradient[i] -= information[i] * beyond;
    }
    return Slope{evidence.value, evidence.gradient.cwiseProduct(spreads)};
  };
  const auto log_likelihood = [&](const Matrix& at) {
    move_to(at);
    return slope_of(refit(hyper), at);
  };
  const Vector variances = (1 + (information.array() * spreads.array().square())).inverse();
  move_to(standard);
  FindMode(
      log_likelihood, slope_of(std::move(start), standard),
      [&](const Matrix& slope) -> Matrix { return variances.asDiagonal() * slope; },
      {climb.most_steps, climb.tolerance, climb.longest_step, &job}, standard);
  move_to(standard);
}

std::vector<QuadraturePoint> QuadratureAround(Refit refit, const Hyperparameters& mode) {
  std::vector<Index> slots;
  for (const Index slot : {Hyperparameters::kScale, Hyperparameters::kAmplitude,
                           Hyperparameters::kNoise, Hyperparameters::kFrequency}) {
    if (mode.is_free(slot)) slots.push_back(slot);
  }
  // Without predictors, the constant term's scale is the only amplitude.
  if (mode.dimensions() == 0 && mode.is_free(Hyperparameters::kTrendScale)) {
    slots.push_back(Hyperparameters::kTrendScale);
  }
  std::vector<QuadraturePoint> points = {{mode}};
  if (slots.empty()) return points;

  const Index axes = std::ssize(slots);
  const auto moved = [&](const Vector& step) {
    Hyperparameters hyper = mode;
    for (Index i = 0; const Index slot : slots) hyper.Set(slot, mode[slot] + step[i++]);
    return hyper;
  };
  const auto posterior = [&](const Hyperparameters& hyper) {
    Evidence evidence = refit(hyper);
    evidence.value += hyper.LogPrior();
    evidence.gradient = Vector(evidence.gradient + hyper.LogPriorGradient())(slots).eval();
    return evidence;
  };
  const Evidence top = posterior(mode);
  Matrix curvature(axes, axes);
  for (Index i = 0; i < axes; ++i) {
    const Index slot = slots[static_cast<size_t>(i)];
    const double probe = mode[slot] + kProbe > mode.prior(slot).high ? -kProbe : kProbe;
    curvature.row(i) =
        (top.gradient - posterior(moved(probe * Vector::Unit(axes, i))).gradient) / probe;
  }
  const Eigensystem shape = Decompose((curvature + curvature.transpose()) / 2);

  // At this radius, weights of 1 for the mode and 1/2 for the rest match a Gaussian's covariance.
  const double radius = std::sqrt(static_cast<double>(axes) + 1);
  for (Index i = 0; i < axes; ++i) {
    const double sd = std::min(1 / std::sqrt(shape.values[i]), kWidestAxis);
    for (const double side : {-radius, radius}) {
      const Hyperparameters hyper = moved(side * sd * shape.vectors.row(i));
      const double surprise = posterior(hyper).value - top.value + (Square(radius) / 2);
      points.push_back({hyper, std::exp(std::min(surprise, Square(radius) / 2)) / 2});
    }
  }
  std::erase_if(points,
                [](const QuadraturePoint& point) { return point.weight < kNegligibleWeight; });
  double total = 0;
  for (const QuadraturePoint& point : points) total += point.weight;
  for (QuadraturePoint& point : points) point.weight /= total;
  return points;
}

}  // namespace gpserve
