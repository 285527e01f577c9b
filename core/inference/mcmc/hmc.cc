#include "core/inference/mcmc/hmc.h"

#include <algorithm>
#include <cmath>

#include "core/math/linear_algebra.h"

namespace gpserve {
namespace {

constexpr double kWantedAcceptance = 0.75;
constexpr double kLongestStep = 0.8;
constexpr int kMostSteps = 64;
constexpr double kFirstSpread = 0.3;

// The covariance of the later vectors, transformed, and shrunk towards the identity.
Matrix LaterCovariance(const std::vector<Vector>& vectors, const Matrix& transform) {
  const Index count = std::ssize(vectors) * 3 / 4;
  Matrix rows(count, transform.rows());
  for (Index i = 0; i < count; ++i) rows.row(i) = transform * vectors.end()[-1 - i];
  rows.rowwise() -= Eigen::RowVectorXd(rows.colwise().mean());
  // As if there had also been this many standard normal draws.
  const double imagined = 1 * static_cast<double>(transform.rows());
  Matrix covariance = rows.transpose() * rows;
  covariance.diagonal().array() += imagined;
  return covariance / (static_cast<double>(count) + imagined);
}

}  // namespace

double Leapfrog(Particle& particle, Momentum momentum, Trajectory trajectory, Job& job) {
  constexpr double kDivergence = 100;  // a rise in energy from which no trajectory comes back
  const auto energy = [&] {
    return ((momentum.latent.squaredNorm() + momentum.hyper.squaredNorm()) / 2) -
           particle.log_posterior();
  };
  // With these for the half step and the step, leapfrog turns a standard normal exactly. So only
  // the error of the coordinates limits the step, however many of them there are.
  const double push = std::tan(trajectory.step / 2);
  const double flight = std::sin(trajectory.step);
  const double start = energy();
  for (int step = 0; step < trajectory.steps; ++step) {
    job.Checkpoint();
    particle.Kick(push, momentum);
    if (!particle.Drift(flight, momentum)) return 0;
    particle.Kick(push, momentum);
    if (!(energy() - start < kDivergence)) return 0;
  }
  return std::min(std::exp(start - energy()), 1.0);
}

Trajectory StepSize::Draw(Random& random) const {
  const double step = step_ * (0.6 + (0.6 * random.Uniform()));
  const double duration = duration_ * (0.5 + random.Uniform());
  return {step, static_cast<int>(std::clamp<double>(std::round(duration / step), 1, kMostSteps))};
}

void StepSize::Adapt(double acceptance) {
  const double rate = 3.0 / (2 + updates_++);
  step_ = std::min(step_ * std::exp(rate * (acceptance - kWantedAcceptance)), kLongestStep);
}

MassMatrix::MassMatrix(const Hyperparameters& hyper) {
  const std::vector<Index> free = hyper.FreeSlots();
  matrix_.setZero(hyper.size(), std::ssize(free));
  inverse_.setZero(std::ssize(free), hyper.size());
  for (Index j = 0; const Index slot : free) {
    const double spread = std::min(hyper.prior(slot).spread, kFirstSpread);
    matrix_(slot, j) = spread;
    inverse_(j++, slot) = 1 / spread;
  }
}

void MassMatrix::Observe(const Vector& values, const Vector& gradient) {
  values_.push_back(values);
  gradients_.push_back(gradient);
}

void MassMatrix::Adapt() {
  // For a Gaussian, the covariance of the draws is the inverse of that of the gradients. Their
  // geometric mean is right long before the chains have crossed the posterior.
  const Matrix of_values = LaterCovariance(values_, inverse_);
  const Matrix of_gradients = LaterCovariance(gradients_, matrix_.transpose());
  const Matrix lower = Cholesky(of_gradients);
  const Eigensystem both = Decompose(lower.transpose() * of_values * lower);
  const Vector stretch = both.values.cwiseMax(1e-3).array().pow(0.25);
  matrix_ *=
      Matrix(stretch.asDiagonal() * both.vectors * InverseCholesky(of_gradients)).transpose();
  inverse_ =
      Matrix(stretch.cwiseInverse().asDiagonal() * both.vectors * lower.transpose()) * inverse_;
}

}  // namespace gpserve
