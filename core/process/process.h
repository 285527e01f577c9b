#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "core/api/failure.h"
#include "core/process/basis.h"

namespace gpserve {

// Given the latent values of the rows from `first` on, a column for each function, this replaces
// them by the gradient of the rows' log likelihood, and returns that.
using LogLikelihoodOfRows = absl::FunctionRef<double(Index first, View<float> f)>;

// What a site exp(nu.f - lambda |f|^2 / 2) on each row makes of a process. It is made from the
// lambdas, which is the costly part, and then takes any nu.
class Posterior {
 public:
  virtual ~Posterior() = default;

  // The posterior mean, as the weights that the process's Times takes. It is linear in nu.
  virtual Matrix Weights(const Matrix& nu) const = 0;

  // At each row, less what the process calls missed.
  virtual Vector Variances() const = 0;

  // Of I + K diag(lambda).
  virtual double LogDeterminant() const = 0;

  // How many values the data determine, in each function.
  virtual double DegreesOfFreedom() const = 0;

  // Of the sites' evidence. `residual` is nu - lambda f, at the mean `w`. `free` functions count:
  // softmax has one fewer than it has classes.
  virtual CovarianceGradient Gradient(const Matrix& w, const Matrix& residual,
                                      Index free) const = 0;

  virtual Expansion Expand(const Matrix& w) const = 0;
  // It may leave out the variance.
  virtual Expansion ExpandMean(const Matrix& w) const { return Expand(w); }
  // Takes in more rows, which start with the process's own and whose `weight` is `scale` times as
  // much, and moves `w` to their mode. Only a SparseProcess can hold fewer than all the rows.
  virtual void Stream(Features /*x*/, LogLikelihoodOfRows /*log_likelihood*/, double /*weight*/,
                      double /*scale*/, Matrix& /*w*/) {
    throw Failure(absl::InternalError("a dense process takes no further rows"));
  }
};

// A GP at some rows: exact, or through the anchors of a SparseProcess.
class Process {
 public:
  virtual ~Process() = default;

  virtual const Covariance& covariance() const = 0;
  virtual Features anchors() const = 0;
  virtual Features x() const = 0;
  Index rows() const { return x().rows(); }

  // The prior variance that the anchors miss in each row.
  virtual const Vector& missed() const = 0;

  // The values at the rows of the functions that have these weights.
  virtual Matrix Times(const Matrix& w) const = 0;

  // Minus twice their log prior density, up to a constant.
  virtual double SquaredRkhsNorm(const Matrix& w) const = 0;

  // The process must outlive the posterior.
  virtual std::unique_ptr<Posterior> Given(const Vector& lambda) const = 0;
};

}  // namespace gpserve
