#include "core/models/latent_gp/state.h"

#include <cmath>
#include <utility>

#include "core/kernel/spectrum.h"
#include "core/math/special.h"
#include "core/process/basis.h"

namespace gpserve {

using Slot = Hyperparameters::Slot;

constexpr double kFarthest = 1e6;  // keeps squared errors within single precision

Vector LatentProblem::ShapeScales(const Hyperparameters& hyper) const {
  const Index varying = grid.shapes.rows() - 1;
  Vector scales = Vector::Ones(varying + 1);
  scales.tail(varying) =
      std::exp(hyper[kSpreadSlot]) * Spectrum(spectrum, hyper[Slot::kFrequency], varying).sd;
  return scales;
}

LatentState::Frame::Frame(const LatentProblem& problem, const Covariance& covariance) {
  const Basis basis(covariance, problem.anchors, Arithmetic::kSingle);
  const BasisTerms<float> raw(covariance, problem.anchors);
  FloatMatrix padded(problem.x.rows(), raw.room());
  raw.Compute(problem.x, padded);
  auto psi = padded.leftCols(basis.size());
  TimesLowerTranspose<float>(basis.whiten().cast<float>(), psi);

  const Eigen::VectorXf roots = problem.weights.cwiseSqrt().cast<float>();
  FloatMatrix lower = FloatMatrix::Zero(basis.size(), basis.size());
  AddGram<float>(FloatMatrix(roots.asDiagonal() * psi), lower);
  Matrix full = lower.cast<double>();
  Symmetrise(full);
  gram = Decompose(full);
  terms.noalias() = FloatMatrix(gram.vectors.cast<float>()) * psi.transpose();
}

LatentState::LatentState(const LatentProblem& problem, Hyperparameters hyper)
    : y(problem.y.cwiseMax(-kFarthest).cwiseMin(kFarthest)),
      problem_(&problem),
      hyper_(std::move(hyper)),
      frame_(std::make_shared<Frame>(problem, hyper_.covariance())) {
  w.setZero(frame_->terms.rows(), problem.grid.shapes.rows());
}

bool LatentState::Shift(const Vector& steps) {
  if (!steps.allFinite()) return false;
  Hyperparameters next = hyper_;
  bool kernel_moved = false;
  for (Index slot = 0; slot < steps.size(); ++slot) {
    if (steps[slot] == 0 || !next.is_free(slot)) continue;
    next.Set(slot, hyper_[slot] + steps[slot]);
    if (std::abs(next[slot] - hyper_[slot] - steps[slot]) > 1e-12) return false;
    kernel_moved |= slot != Slot::kNoise && slot != Slot::kFrequency && slot != kSpreadSlot;
  }
  hyper_ = std::move(next);
  if (kernel_moved) frame_ = std::make_shared<Frame>(*problem_, hyper_.covariance());
  return true;
}

FloatMatrix LatentState::Coefficients() const {
  const Matrix rotated = frame_->gram.vectors * w;
  return frame_->terms.transpose() * FloatMatrix((rotated * scales().asDiagonal()).cast<float>());
}

Matrix LatentState::PullBack(const FloatMatrix& by_coefficients) const {
  const FloatMatrix rotated = frame_->terms * by_coefficients;
  return frame_->gram.vectors.transpose() * Matrix(rotated.cast<double>() * scales().asDiagonal());
}

double LatentState::ForEachRow(const FloatMatrix& coefficients,
                               absl::FunctionRef<void(Index, const Cells&)> visit) const {
  const LatentGrid& grid = problem_->grid;
  const auto sharpness = static_cast<float>(-noise_precision() / 2);
  const double log_peak = std::log((1 - kStrayShare) / static_cast<double>(grid.cells())) -
                          (hyper_[Slot::kNoise] / 2) - kLogSqrtTwoPi;
  const FloatMatrix shifts = coefficients * grid.shapes;
  double log_posterior = hyper_.LogPrior() - (w.squaredNorm() / 2);
  Cells cells;
  for (Index i = 0; i < y.size(); ++i) {
    cells.errors = static_cast<float>(y[i]) - (grid.centres + shifts.row(i)).transpose().array();
    cells.probabilities = sharpness * cells.errors.square();
    const double stray = StrayDensity(y[i]);
    const double density =
        std::exp(log_peak + Simd<float>().Softmax(SpanOf(cells.probabilities))) + stray;
    cells.stray = stray / density;
    cells.log_density = std::log(density);
    log_posterior += problem_->weights[i] * cells.log_density;
    visit(i, cells);
  }
  return std::isfinite(log_posterior) ? log_posterior : -INFINITY;
}

}  // namespace gpserve
