#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "core/distribution/numeric_target.h"
#include "core/kernel/hyperparameters.h"
#include "core/math/linear_algebra.h"
#include "core/models/latent_gp/latent_gp.h"
#include "core/recipe/recipe.h"

namespace gpserve {

// The latent model has no output warp, so that slot holds the prior scale of the shapes that vary
// with u, relative to the one that does not.
inline constexpr Index kSpreadSlot = Hyperparameters::kKnee;

// Rows whose target is N(mu(u, x), noise), each with a u of its own.
struct LatentProblem {
  FloatMatrix x;
  Vector y;
  Vector weights;    // at most 1; sampling is exact if they all are 1
  double width = 0;  // each y stands for an interval this wide
  FloatMatrix anchors;
  LatentGrid grid;
  SpectralDensity spectrum;  // of the kernel in u

  // The prior standard deviation of each shape's coefficient, per unit of the kernel in x.
  Vector ShapeScales(const Hyperparameters& hyper) const;
};

// A value of every unknown of the latent-variable model but u. The coefficients of the grid's
// shapes are psi(x) w diag(scales), and the prior of w is standard normal.
class LatentState {
 public:
  // The basis at the rows, rotated so that its terms are orthogonal there.
  struct Frame {
    Frame(const LatentProblem& problem, const Covariance& covariance);
    Eigensystem gram;
    FloatMatrix terms;  // one in each row
  };

  // It starts with mu at the base's quantiles. The problem must outlive it.
  LatentState(const LatentProblem& problem, Hyperparameters hyper);

  const LatentProblem& problem() const { return *problem_; }
  const Frame& frame() const { return *frame_; }
  const Hyperparameters& hyper() const { return hyper_; }
  Vector scales() const { return problem_->ShapeScales(hyper_); }
  double noise_precision() const { return std::exp(-hyper_[Hyperparameters::kNoise]); }

  // Adds `steps` to the free hyperparameters. If one would pass a limit of its prior, it changes
  // nothing and returns false.
  bool Shift(const Vector& steps);
  bool ShiftNoise(double step) {
    return Shift(step * Vector::Unit(hyper_.size(), Hyperparameters::kNoise));
  }

  // For each row, the coefficient of each shape; and the transpose of that map from w.
  FloatMatrix Coefficients() const;
  Matrix PullBack(const FloatMatrix& by_coefficients) const;

  // What one row's y says of its u.
  struct Cells {
    Eigen::ArrayXf errors;         // y - mu
    Eigen::ArrayXf probabilities;  // if the row is no stray
    double stray = 0;              // the probability that it is one
    double log_density = 0;
  };
  // Returns the log posterior, with u summed out. A state so wild that it overflows has none.
  double ForEachRow(const FloatMatrix& coefficients,
                    absl::FunctionRef<void(Index, const Cells&)> visit) const;

  Matrix w;
  Vector y;  // before rounding

 private:
  const LatentProblem* problem_;
  Hyperparameters hyper_;
  std::shared_ptr<const Frame> frame_;
};

// The problem that the chains share, as yet without anchors, and a rough place to start.
struct LatentStart {
  LatentProblem problem;
  // A row of weight 3 is three rows of the problem, since each has its own u. These are the first
  // of each row's copies.
  std::vector<Index> first_copies;
  Hyperparameters hyper;
  Vector u;
};

// A quick logistic GP says which features matter. Its distribution
// function gives each row a u, so that mu starts out rising in u, and not in a tangle.
LatentStart StartLatent(const TrainingSet& set, const NumericTarget& target, FitContext context);

}  // namespace gpserve
