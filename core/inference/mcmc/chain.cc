#include "core/inference/mcmc/chain.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpserve {
namespace {

constexpr double kDivergence = 100;  // a rise in energy from which no trajectory comes back
constexpr int kMostBounces = 100;

// Moves the hyperparameters for `time`, bouncing off the limits of their priors. Returns false if
// they bounce too often to be worth following.
bool Drift(const Matrix& axes, double time, Vector& momentum, Hyperparameters& hyper) {
  for (int bounce = 0; bounce < kMostBounces; ++bounce) {
    const Vector velocity = axes * momentum;
    double flight = time;
    Index wall = -1;
    for (Index i = 0; i < hyper.size(); ++i) {
      if (velocity[i] == 0) continue;
      const double limit = velocity[i] > 0 ? hyper.prior(i).high : hyper.prior(i).low;
      if (const double until = (limit - hyper[i]) / velocity[i]; until < flight) {
        flight = until;
        wall = i;
      }
    }
    for (Index i = 0; i < hyper.size(); ++i) hyper.Set(i, hyper[i] + (flight * velocity[i]));
    if (wall < 0) return true;
    momentum -= 2 * velocity[wall] / axes.row(wall).squaredNorm() * axes.row(wall).transpose();
    time -= flight;
  }
  return false;
}

}  // namespace

Chain::Chain(std::shared_ptr<const Reparameterisation> start, Random random) : random_(random) {
  state_.noise = Normals(start->noise_rows(), start->problem().nu.cols());
  state_.point = start->At(state_.noise, /*with_hyper=*/false);
  state_.map = std::move(start);
}

Matrix Chain::Normals(Index rows, Index columns) {
  Matrix normals(rows, columns);
  for (double& value : SpanOf(normals)) value = random_.Normal();
  return normals;
}

double Chain::Advance(Move move, Job& job) {
  const bool joint = move.axes != nullptr;
  if (joint && state_.point.by_hyper.size() == 0) {
    state_.point = state_.map->At(state_.noise, /*with_hyper=*/true);
  }
  State next = state_;
  Matrix momentum = Normals(next.noise.rows(), next.noise.cols());
  Vector hyper_momentum = Normals(joint ? move.axes->cols() : 0, 1);
  const auto energy = [&] {
    return ((momentum.squaredNorm() + hyper_momentum.squaredNorm()) / 2) - next.point.height;
  };
  // With these for the half step and the step, leapfrog turns a standard normal exactly. So only
  // the error of the sites limits the step, however many numbers the noise has.
  const double push = std::tan(move.step / 2);
  const double flight = std::sin(move.step);
  const auto kick = [&] {
    momentum += push * next.point.by_noise;
    if (joint) hyper_momentum += push * (move.axes->transpose() * next.point.by_hyper);
  };

  const double start = energy();
  double rise = 0;
  for (int step = 0; step < move.steps; ++step) {
    job.Checkpoint();
    kick();
    next.noise += flight * momentum;
    if (joint) {
      Hyperparameters hyper = next.map->hyper();
      if (!hyper_momentum.allFinite() || !Drift(*move.axes, flight, hyper_momentum, hyper)) {
        return 0;
      }
      next.map = std::make_shared<Reparameterisation>(map().problem(), std::move(hyper), job);
    }
    next.point = next.map->At(next.noise, joint);
    kick();
    rise = energy() - start;
    if (!(rise < kDivergence)) return 0;
  }
  const double chance = std::min(std::exp(-rise), 1.0);
  if (random_.Uniform() < chance) state_ = std::move(next);
  return chance;
}

}  // namespace gpserve
