#include <utility>

#include "core/inference/mcmc/sampler.h"

namespace gpserve {
namespace {

constexpr int kMostBounces = 100;

// Moves the hyperparameters for `time`, bouncing off the limits of their priors. Returns false if
// they bounce too often to be worth following.
bool Bounce(const Matrix& axes, double time, Vector& momentum, Hyperparameters& hyper) {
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

Chain::Chain(std::shared_ptr<const Reparameterisation> start, Random random, Job& job)
    : random_(random),
      job_(&job),
      map_(std::move(start)),
      noise_(Normals(map_->noise_rows(), map_->problem().nu.cols(), random_)),
      point_(map_->At(noise_, /*with_hyper=*/false)) {}

void Chain::Kick(double time, Momentum& momentum) const {
  momentum.latent += time * point_.by_noise;
  if (axes_ != nullptr) momentum.hyper += time * (axes_->transpose() * point_.by_hyper);
}

bool Chain::Drift(double time, Momentum& momentum) {
  noise_ += time * momentum.latent;
  if (axes_ != nullptr) {
    Hyperparameters hyper = map_->hyper();
    if (!momentum.hyper.allFinite() || !Bounce(*axes_, time, momentum.hyper, hyper)) return false;
    map_ = std::make_shared<Reparameterisation>(map_->problem(), std::move(hyper), *job_);
  }
  point_ = map_->At(noise_, /*with_hyper=*/axes_ != nullptr);
  return true;
}

double Chain::Advance(Trajectory trajectory, const Matrix* axes) {
  axes_ = axes;
  if (axes != nullptr && point_.by_hyper.size() == 0)
    point_ = map_->At(noise_, /*with_hyper=*/true);
  Momentum momentum{Normals(noise_.rows(), noise_.cols(), random_),
                    Normals(axes != nullptr ? axes->cols() : 0, 1, random_)};
  Chain next = *this;
  const double chance = Leapfrog(next, std::move(momentum), trajectory, *job_);
  if (chance == 0) return 0;
  if (next.random_.Uniform() < chance) *this = next;
  random_ = next.random_;
  return chance;
}

}  // namespace gpserve
