#include "core/math/lbfgs.h"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

namespace gpserve {
namespace {

constexpr size_t kMemory = 10;
constexpr int kMostBacktracks = 12;

double Dot(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b).sum(); }

struct Secant {
  Matrix step;
  Matrix change;         // the fall of the gradient along the step
  Matrix solved_change;  // the same, preconditioned
  double curvature = 0;
};

// The two-loop recursion. Preconditioning is linear, so it needs no solve beyond the gradient's.
Matrix Direction(Matrix gradient, Matrix solved, const std::deque<Secant>& secants) {
  std::vector<double> shares(secants.size());
  for (size_t i = secants.size(); i-- > 0;) {
    shares[i] = Dot(secants[i].step, gradient) / secants[i].curvature;
    gradient -= shares[i] * secants[i].change;
    solved -= shares[i] * secants[i].solved_change;
  }
  if (!secants.empty()) {
    solved *= secants.back().curvature / Dot(secants.back().change, secants.back().solved_change);
  }
  for (size_t i = 0; i < secants.size(); ++i) {
    solved +=
        (shares[i] - (Dot(secants[i].change, solved) / secants[i].curvature)) * secants[i].step;
  }
  return solved;
}

}  // namespace

double FindMode(absl::FunctionRef<Slope(const Matrix& w)> log_likelihood, Slope start,
                absl::FunctionRef<Matrix(const Matrix&)> solve, ModeSearch search, Matrix& w) {
  const auto with_prior = [](Slope slope, const Matrix& at) {
    slope.value -= at.squaredNorm() / 2;
    slope.gradient -= at;
    return slope;
  };
  const auto log_posterior = [&](const Matrix& at) { return with_prior(log_likelihood(at), at); };
  Slope here = with_prior(std::move(start), w);
  Matrix solved = solve(here.gradient);
  std::deque<Secant> secants;
  for (int steps = 0; steps < search.most_steps; ++steps) {
    if (search.job != nullptr && !search.job->CanAfford(0)) break;
    Matrix step = Direction(here.gradient, solved, secants);
    step *= std::min(1.0, search.longest_step / step.cwiseAbs().maxCoeff());
    double promise = Dot(step, here.gradient);
    if (promise / 2 < search.tolerance) break;

    Slope there = log_posterior(w + step);
    for (int tries = 0; !(there.value > here.value); ++tries) {
      if (tries == kMostBacktracks || promise / 2 < search.tolerance) return here.value;
      // The top of the parabola through what is known, within reason.
      const double top = promise / (2 * (promise + here.value - there.value));
      const double shrink = std::isfinite(top) ? std::clamp(top, 0.1, 0.5) : 0.1;
      step *= shrink;
      promise *= shrink;
      there = log_posterior(w + step);
    }
    w += step;
    Matrix solved_there = solve(there.gradient);
    Secant secant{std::move(step), here.gradient - there.gradient, solved - solved_there};
    secant.curvature = Dot(secant.step, secant.change);
    if (secant.curvature > 1e-10) secants.push_back(std::move(secant));
    if (secants.size() > kMemory) secants.pop_front();
    here = std::move(there);
    solved = std::move(solved_there);
  }
  return here.value;
}

}  // namespace gpserve
