#include "core/time/kalman.h"

#include <algorithm>
#include <cmath>

namespace gpserve {

double Belief::Forecast(const Dynamics& dynamics, const Dynamics::Passage& passage,
                        const Vector& loadings, Eigen::Ref<Eigen::RowVectorXd> value) const {
  Vector weights = loadings;
  passage.CarryBack(weights);
  value = weights.transpose().lazyProduct(mean);
  return std::max(weights.dot(covariance.lazyProduct(weights)), 0.0) +
         loadings.dot(dynamics.NoiseTimes(passage, loadings).col(0));
}

Kalman::Kalman(const Timeline& timeline, const Dynamics& shape)
    : timeline_(timeline), loadings_(timeline.size(), shape.states()) {
  for (Index i = 0; i < timeline.size(); ++i) {
    passages_.push_back(shape.PassageOf(i > 0 ? timeline.times[i] - timeline.times[i - 1] : 0));
    loadings_.row(i) = shape.Loadings(timeline.times[i]);
  }
}

double Kalman::Run(const Dynamics& dynamics, double noise,
                   absl::FunctionRef<void(Index, const Belief&, const Update&)> visit) const {
  const Index functions = timeline_.values.cols();
  Belief belief{Matrix::Zero(dynamics.states(), functions), dynamics.start.asDiagonal()};
  auto& [mean, covariance] = belief;
  Update update;
  Vector spread;
  // The rows of one time differ among themselves by noise alone.
  double misfit = timeline_.scatter.sum() / noise;
  double log_variances =
      (timeline_.weights.sum() * std::log(noise)) - timeline_.log_precisions.sum();
  for (Index i = 0; const Dynamics::Passage& passage : passages_) {
    passage.Carry(mean);
    passage.Carry(covariance);
    passage.Carry(covariance.transpose());
    dynamics.AddNoise(passage, covariance);
    covariance(Dynamics::kLevel, Dynamics::kLevel) += timeline_.jumps[i];

    const auto loadings = loadings_.row(i);
    const double own = noise / timeline_.precisions[i];
    spread = covariance.lazyProduct(loadings.transpose());
    update.variance = own + std::max(loadings.dot(spread), 0.0);
    update.error = timeline_.values.row(i) - loadings.lazyProduct(mean);
    update.gain = spread / update.variance;
    mean += update.gain.lazyProduct(update.error);
    // With its root on both sides, the covariance stays symmetric to the last bit.
    spread /= std::sqrt(update.variance);
    for (Index k = 0; k < spread.size(); ++k) covariance.row(k) -= spread[k] * spread.transpose();

    misfit += update.error.squaredNorm() / update.variance;
    log_variances += std::log(update.variance / own);
    visit(i++, belief, update);
  }
  return -(misfit + (static_cast<double>(functions) * log_variances)) / 2;
}

double Kalman::Filter(const Dynamics& dynamics, double noise,
                      absl::FunctionRef<void(Index, const Belief&)> visit) const {
  return Run(dynamics, noise,
             [&](Index i, const Belief& belief, const Update&) { visit(i, belief); });
}

// De Jong's smoother runs back through the filter's gains, and never inverts a covariance.
Kalman::Smoothed Kalman::Smooth(const Dynamics& dynamics, double noise) const {
  std::vector<Update> updates;
  Run(dynamics, noise,
      [&](Index, const Belief&, const Update& update) { updates.push_back(update); });

  const Index n = timeline_.size();
  const Index functions = timeline_.values.cols();
  Smoothed smoothed{Matrix(n, dynamics.states() * functions), timeline_.values, Vector(n)};
  const auto states_at = [&](Index i) {
    return Eigen::Map<Matrix>(smoothed.states.row(i).data(), dynamics.states(), functions);
  };
  // The slope and the curvature of the later readings' log evidence, in the states.
  Matrix pull = Matrix::Zero(dynamics.states(), functions);
  Matrix curvature = Matrix::Zero(dynamics.states(), dynamics.states());
  for (Index i = n - 1; i >= 0; --i) {
    const auto& [gain, error, variance] = updates[static_cast<size_t>(i)];
    const Vector loadings = loadings_.row(i);
    const Vector bent = curvature.lazyProduct(gain);
    const double precision = (1 / variance) + std::max(gain.dot(bent), 0.0);
    const Eigen::RowVectorXd surprise = (error / variance) - gain.transpose().lazyProduct(pull);
    smoothed.held_out.row(i) -= surprise / precision;
    smoothed.held_out_variance[i] =
        std::max(1 - (precision * noise / timeline_.precisions[i]), 1e-12) / precision;

    pull += loadings.lazyProduct(surprise);
    curvature += loadings.lazyProduct(((precision * loadings) - bent).transpose()) -
                 bent.lazyProduct(loadings.transpose());
    states_at(i) = pull;
    const Dynamics::Passage& passage = passages_[static_cast<size_t>(i)];
    passage.CarryBack(pull);
    passage.CarryBack(curvature);
    passage.CarryBack(curvature.transpose());
  }

  Matrix state = dynamics.start.asDiagonal() * states_at(0);
  for (Index i = 0; const Dynamics::Passage& passage : passages_) {
    passage.Carry(state);
    state += dynamics.NoiseTimes(passage, states_at(i));
    state.row(Dynamics::kLevel) += timeline_.jumps[i] * states_at(i).row(Dynamics::kLevel);
    states_at(i++) = state;
  }
  return smoothed;
}

}  // namespace gpserve
