#include "core/train/optimiser.h"

#include <algorithm>
#include <utility>

#include "core/math/lbfgs.h"

namespace gpserve {

void ClimbByRprop(Refit refit, Climb climb, Job& job, Hyperparameters& hyper) {
  using Slot = Hyperparameters::Slot;
  // A kernel's shape has to move further than the others to change as much.
  const auto stride = [&](Index i) {
    const Index slot = i % hyper.slots_of_a_kernel();
    if (slot >= Slot::kOffsets && !climb.offsets) return 0;
    return slot == Slot::kShape ? 2 : 1;
  };
  Vector sizes = Vector::NullaryExpr(hyper.size(), [&](Index i) {
    return std::min(stride(i) * climb.first_step, hyper.prior(i).spread / 2);
  });
  Vector last_signs = Vector::Zero(hyper.size());
  for (int step = 0;; ++step) {
    const double started = job.Seconds();
    const Vector gradient = refit(hyper).gradient + hyper.LogPriorGradient();
    if (step == climb.most_steps || !job.CanAfford(job.Seconds() - started)) return;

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
    if (promise < climb.tolerance) return;
    hyper = std::move(next);
  }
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

}  // namespace gpserve
