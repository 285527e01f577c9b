#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/special.h"
#include "core/models/latent_gp/collapsed_moves.h"

namespace gpserve {

GibbsSampler::GibbsSampler(LatentState& state, Random& random)
    : state_(state),
      problem_(state.problem()),
      random_(random),
      cells_(static_cast<size_t>(state.y.size())),
      say_(state.y.size()),
      errors_(state.y.size()) {}

void GibbsSampler::Assign(Index row, Index cell, float error, bool stray) {
  cells_[static_cast<size_t>(row)] = cell;
  say_[row] = stray ? 0 : static_cast<float>(problem_.weights[row]);
  errors_[row] = error;
}

void GibbsSampler::StartFrom(const Vector& u) {
  constexpr int kPasses = 60;
  const Index cells = problem_.grid.cells();
  for (Index i = 0; i < u.size(); ++i) {
    const Index cell = std::min(static_cast<Index>(u[i] * static_cast<double>(cells)), cells - 1);
    Assign(i, cell, static_cast<float>(state_.y[i]) - problem_.grid.centres[cell],
           std::min(u[i], 1 - u[i]) < kStrayShare);
  }
  for (int pass = 0; pass < kPasses; ++pass) DrawWeights();
}

Vector GibbsSampler::Sweep() {
  Vector log_densities = DrawCells();
  if (problem_.width > 0) DrawUnrounded();
  DrawWeights();
  DrawNoise();
  return log_densities;
}

Vector GibbsSampler::DrawCells() {
  Vector log_densities(say_.size());
  state_.ForEachRow(state_.Coefficients(), [&](Index i, const LatentState::Cells& cells) {
    const Eigen::ArrayXf& p = cells.probabilities;
    auto left = static_cast<float>(random_.Uniform());
    Index cell = 0;
    for (; cell < p.size() && left >= p[cell]; ++cell) left -= p[cell];
    if (cell == p.size()) p.maxCoeff(&cell);  // rounding left their sum short of 1
    Assign(i, cell, cells.errors[cell], random_.Uniform() < cells.stray);
    log_densities[i] = cells.log_density;
  });
  return log_densities;
}

void GibbsSampler::DrawUnrounded() {
  const double precision = state_.noise_precision();
  for (Index i = 0; i < say_.size(); ++i) {
    const double y = problem_.y[i] + (problem_.width * (random_.Uniform() - 0.5));
    const double error = errors_[i] + (y - state_.y[i]);
    const double log_ratio = say_[i] > 0 ? precision * (Square(errors_[i]) - Square(error)) / 2
                                         : std::log(StrayDensity(y) / StrayDensity(state_.y[i]));
    if (!Accepts(log_ratio, random_)) continue;
    state_.y[i] = y;
    errors_[i] = static_cast<float>(error);
  }
}

// Given u, this is a GP regression. As u is uniform whatever x is, the products of the frame's
// terms and the shapes are nearly orthogonal, so their weights can be drawn one at a time.
void GibbsSampler::DrawWeights() {
  const auto& [gram, terms] = state_.frame();
  const double precision = state_.noise_precision();
  const Vector scales = state_.scales();
  Matrix rotated = gram.vectors * state_.w;
  Eigen::ArrayXf shape(say_.size());
  Eigen::ArrayXf regressor(say_.size());
  for (Index k = 0; k < rotated.cols(); ++k) {
    for (Index i = 0; const Index cell : cells_) shape[i++] = problem_.grid.shapes(k, cell);
    shape *= static_cast<float>(scales[k]);
    for (Index j = 0; j < rotated.rows(); ++j) {
      regressor = shape * terms.row(j).transpose().array();
      const double variance = 1 / (1 + (precision * (say_ * regressor.square()).sum()));
      const double slope = (precision * (say_ * regressor * errors_).sum()) - rotated(j, k);
      const double step = (variance * slope) + (std::sqrt(variance) * random_.Normal());
      rotated(j, k) += step;
      errors_ -= static_cast<float>(step) * regressor;
    }
  }
  state_.w = gram.vectors.transpose() * rotated;
}

void GibbsSampler::DrawNoise() {
  constexpr int kSteps = 5;
  const double count = say_.sum();
  const double squares = (say_ * errors_.square()).sum();
  const auto height = [&](const LatentState& at) {
    const double precision = at.noise_precision();
    return at.hyper().LogPrior() + (((count * std::log(precision)) - (squares * precision)) / 2);
  };
  for (int step = 0; step < kSteps; ++step) {
    LatentState next = state_;
    if (next.ShiftNoise(3 * random_.Normal() / std::sqrt(count + 1)) &&
        Accepts(height(next) - height(state_), random_)) {
      state_ = std::move(next);
    }
  }
}

}  // namespace gpserve
