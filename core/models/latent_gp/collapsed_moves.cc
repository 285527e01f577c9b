#include "core/models/latent_gp/collapsed_moves.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/inference/mcmc/hmc.h"
#include "core/process/sparse_process.h"

namespace gpserve {
namespace {

using Slot = Hyperparameters::Slot;

// The hyperparameters are the slow part, so short trajectories leave more of the time to them.
constexpr int kLeapfrogs = 12;
constexpr double kWantedTrajectories = 0.7;  // the shares that tuning tries to have accepted
constexpr double kWantedSteps = 0.4;
constexpr double kForgetting = 0.1;

// The log posterior, and the gradient of each row's log density times the root of its weight.
struct RowGradients {
  explicit RowGradients(const LatentState& state) : by_noise(state.y.size()) {
    const LatentProblem& problem = state.problem();
    const double precision = state.noise_precision();
    FloatMatrix by_mu(state.y.size(), problem.grid.cells());
    height = state.ForEachRow(state.Coefficients(), [&](Index i, const LatentState::Cells& cells) {
      const double say = std::sqrt(problem.weights[i]) * (1 - cells.stray);
      auto row = by_mu.row(i).transpose().array();
      // Adding and taking away a little flushes what is so small that it would slow the products.
      row = (static_cast<float>(say * precision) * cells.probabilities * cells.errors + 1e-10F) -
            1e-10F;
      by_noise[i] = ((row * cells.errors).sum() - say) / 2;
    });
    by_coefficients.noalias() = by_mu * problem.grid.shapes.transpose();
  }

  double height = 0;
  FloatMatrix by_coefficients;
  Vector by_noise;
};

// The precision of w if every row told this much of its coefficients.
KroneckerPrecision PrecisionOf(const LatentState& state, const Matrix& information) {
  const Vector scales = state.scales();
  return {state.frame().gram, scales.asDiagonal() * information * scales.asDiagonal()};
}

// The weights and the noise, in units of their rough posterior standard deviations.
class CollapsedParticle final : public Particle {
 public:
  CollapsedParticle(LatentState start, const Matrix& information, double noise_information)
      : state(std::move(start)),
        precision_(PrecisionOf(state, information)),
        noise_sd_(1 / std::sqrt(noise_information + 4)),
        roots_(state.problem().weights.cwiseSqrt()) {
    Differentiate();
  }

  double log_posterior() const override { return height_; }
  void Kick(double time, Momentum& momentum) const override {
    momentum.latent += time * by_w_;
    momentum.hyper[0] += time * by_noise_;
  }
  bool Drift(double time, Momentum& momentum) override {
    state.w += time * precision_.Colour(momentum.latent);
    if (!state.ShiftNoise(time * noise_sd_ * momentum.hyper[0])) return false;
    Differentiate();
    return true;
  }

  LatentState state;

 private:
  void Differentiate() {
    const RowGradients gradients(state);
    height_ = gradients.height;
    by_w_ = precision_.Colour(
        state.PullBack(roots_.cast<float>().asDiagonal() * gradients.by_coefficients) - state.w);
    by_noise_ = noise_sd_ *
                (roots_.dot(gradients.by_noise) + state.hyper().LogPriorGradient()[Slot::kNoise]);
  }

  KroneckerPrecision precision_;
  double noise_sd_;
  Vector roots_;
  double height_ = 0;
  Matrix by_w_;
  double by_noise_ = 0;
};

// Undoes Colour.
Matrix Whiten(const KroneckerPrecision& precision, const Matrix& draw) {
  const Matrix& left = precision.gram().vectors;
  const Matrix& right = precision.coupling().vectors;
  const Matrix rotated = Matrix(left * draw) * right.transpose();
  return left.transpose() *
         Matrix(rotated.cwiseQuotient(precision.variances().cwiseSqrt()) * right);
}

// Made-up noisy observations of the coefficients, about as telling as the real data. Under new
// hyperparameters, w keeps its standardised place in the Gaussian posterior that they give. So mu
// stays where the data pin it down and follows the prior elsewhere, and long steps are accepted.
class Surrogate {
 public:
  Surrogate(const LatentState& state, const Matrix& information, Random& random)
      : information_(information),
        root_(Cholesky(information).cast<float>()),
        row_roots_(state.problem().weights.cwiseSqrt().cast<float>()),
        origin_(state.Coefficients()),
        errors_(Normals<float>(origin_.rows(), origin_.cols(), random)),
        pulls_(FloatMatrix(row_roots_.asDiagonal() * (Whitened(origin_) + errors_)) *
               root_.transpose()) {
    const KroneckerPrecision precision = PrecisionOf(state, information_);
    place_ = Whiten(precision, state.w - precision.Solve(state.PullBack(pulls_)));
  }

  // Moves w to its place, and returns the log posterior of the hyperparameters, up to a constant.
  double Settle(LatentState& state) const {
    const KroneckerPrecision precision = PrecisionOf(state, information_);
    state.w = precision.Solve(state.PullBack(pulls_)) + precision.Colour(place_);
    const FloatMatrix coefficients = state.Coefficients();
    const Eigen::VectorXf misfits =
        (errors_ - Whitened(coefficients - origin_)).rowwise().squaredNorm();
    return state.ForEachRow(coefficients, [](Index, const LatentState::Cells&) {}) -
           ((misfits.cast<double>().sum() + precision.LogDeterminant()) / 2);
  }

 private:
  FloatMatrix Whitened(const FloatMatrix& coefficients) const {
    return row_roots_.asDiagonal() * FloatMatrix(coefficients * root_);
  }

  const Matrix& information_;
  FloatMatrix root_;
  Eigen::VectorXf row_roots_;
  FloatMatrix origin_;
  FloatMatrix errors_;
  FloatMatrix pulls_;  // the observations times their precisions
  Matrix place_;
};

// The gradient in the kernel, if each row were a Gaussian site with its own slope at the state and
// the typical curvature.
Evidence KernelEvidence(const LatentState& state, const Matrix& information, Job& job) {
  const LatentProblem& problem = state.problem();
  const auto process = SparseProcess::Of(
      Basis(state.hyper().covariance(), problem.anchors, Arithmetic::kSingle), problem.x, job);
  const Vector scales = state.scales();
  const auto held = [&](const Matrix& w) -> Matrix {
    return problem.weights.asDiagonal() * process->Times(w * scales.asDiagonal() * information);
  };
  const Matrix slopes = RowGradients(state).by_coefficients.cast<double>();
  const Matrix nu = (problem.weights.cwiseSqrt().asDiagonal() * slopes) + held(state.w);
  const KroneckerPrecision precision = PrecisionOf(state, information);
  const Matrix w = precision.Solve(state.PullBack(nu.cast<float>()));
  return {.gradient = InSlots(SiteGradient(*process, precision.SumOverFunctions(), problem.weights,
                                           w, (nu - held(w)) * scales.asDiagonal()))};
}

}  // namespace

CollapsedMoves::CollapsedMoves(const LatentState& state) {
  const Hyperparameters& hyper = state.hyper();
  const auto unit = [&](Index slot) -> Vector {
    return Vector::Unit(hyper.size(), slot) * (hyper.is_free(slot) ? 1 : 0);
  };
  const auto add_rota = [&](const std::vector<Vector>& directions, size_t each_round) {
    Rota& rota = rotas_.emplace_back();
    for (const Vector& direction : directions) {
      if (!direction.isZero()) rota.moves.push_back({direction});
    }
    rota.each_round = std::min(each_round, rota.moves.size());
  };
  // These leave the frame alone, so they are cheap.
  add_rota({unit(kSpreadSlot), unit(Slot::kFrequency), unit(kSpreadSlot) - unit(Slot::kFrequency)},
           2);
  // The sums follow ridges: a longer kernel needs more amplitude, and more amplitude less spread.
  add_rota({unit(Slot::kScale), unit(Slot::kAmplitude), unit(Slot::kShape), unit(Slot::kTrendScale),
            unit(Slot::kScale) + unit(Slot::kAmplitude),
            unit(Slot::kAmplitude) + unit(Slot::kTrendScale) - unit(kSpreadSlot)},
           2);
  std::vector<Vector> offsets;
  for (Index slot = Slot::kOffsets; slot < hyper.size(); ++slot) offsets.push_back(unit(slot));
  add_rota(offsets, 2);
  information_.setZero(state.w.cols(), state.w.cols());
  information_.diagonal().setConstant(state.noise_precision() / 4);
}

void CollapsedMoves::Advance(LatentState& state, bool tune, Random& random, Job& job) {
  if (tune) LearnInformation(state);
  CollapsedParticle particle(state, information_, noise_information_);
  // The curvature varies with the noise, so some strides must be short.
  const Trajectory trajectory{2 * stride_ * random.Uniform(), kLeapfrogs};
  const double chance =
      Leapfrog(particle, {Normals(state.w.rows(), state.w.cols(), random), Normals(1, 1, random)},
               trajectory, job);
  if (random.Uniform() < chance) state = std::move(particle.state);
  if (tune) stride_ = std::min(stride_ * std::exp((chance - kWantedTrajectories) / 4), 1.0);
  StepHyperparameters(state, tune, random);
}

void CollapsedMoves::LearnKernel(LatentState& state, Climb climb, Random& random, Job& job) {
  Hyperparameters kernel = state.hyper();
  for (const Index slot : {Index{Slot::kNoise}, Index{Slot::kFrequency}, kSpreadSlot})
    kernel.Fix(slot, 0);
  const auto refit = [&](const Hyperparameters& at) {
    const Surrogate surrogate(state, information_, random);
    Vector shift = at.values() - state.hyper().values();
    for (Index slot = 0; slot < at.size(); ++slot) shift[slot] *= at.is_free(slot) ? 1 : 0;
    if (state.Shift(shift)) surrogate.Settle(state);
    GibbsSampler(state, random).Sweep();
    Advance(state, /*tune=*/true, random, job);
    return KernelEvidence(state, information_, job);
  };
  ClimbByRprop(refit, climb, job, kernel);
}

void CollapsedMoves::LearnInformation(const LatentState& state) {
  const RowGradients gradients(state);
  const double weight = state.problem().weights.sum();
  const Matrix by_coefficients = gradients.by_coefficients.cast<double>();
  information_ +=
      kForgetting * ((by_coefficients.transpose() * by_coefficients / weight) - information_);
  noise_information_ += kForgetting * (gradients.by_noise.squaredNorm() - noise_information_);
}

void CollapsedMoves::StepHyperparameters(LatentState& state, bool tune, Random& random) {
  const Surrogate surrogate(state, information_, random);
  double height = surrogate.Settle(state);
  for (Rota& rota : rotas_) {
    for (size_t k = 0; k < rota.each_round; ++k) {
      Move& move = rota.moves[rota.turn++ % rota.moves.size()];
      LatentState next = state;
      const bool allowed = next.Shift(move.size * random.Normal() * move.direction);
      const double next_height = allowed ? surrogate.Settle(next) : -INFINITY;
      const bool accepted = Accepts(next_height - height, random);
      if (tune) move.size *= std::exp(((accepted ? 1 : 0) - kWantedSteps) / 2);
      if (!accepted) continue;
      state = std::move(next);
      height = next_height;
    }
  }
}

}  // namespace gpserve
