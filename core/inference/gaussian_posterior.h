#pragma once

#include "core/kernel/hyperparameters.h"

namespace gpserve {

// Leaving a row out takes a few copies of it along, or they would give its target away. Many more
// are replicates, and stay.
inline constexpr double kMostCopiesLeftOut = 3;

// Gaussian observations of one function: each copy of row i sees `target` with precision `lambda`.
struct Observations {
  Vector target;
  Vector lambda;
  Vector weights;
  double reach = INFINITY;  // in Extend, residuals of more standard deviations pull no harder

  Index size() const { return target.size(); }
  Vector total_lambda() const { return lambda.cwiseProduct(weights); }
};

// The posterior that Gaussian observations give, in closed form.
class GaussianPosterior {
 public:
  // The process must outlive the posterior.
  GaussianPosterior(const Process& process, Observations observations);

  // Takes in more observations, at rows that start with those of the process, which is a
  // SparseProcess.
  void Extend(Features x, const Observations& all);

  const Matrix& w() const { return w_; }
  Expansion Expand() const { return posterior_->Expand(w_); }
  double DegreesOfFreedom() const { return posterior_->DegreesOfFreedom(); }
  const Vector& fitted() const { return fitted_; }

  // The slot for the noise has the gradient in the log of a factor on every observation's variance.
  Evidence Gradient() const;
  double LogEvidence() const;

  struct HeldOut {
    Vector mean;
    Vector variance;  // within the basis
  };
  // The prediction for each row of the process without itself.
  HeldOut LeaveOneOut() const;

 private:
  const Process* process_;
  Observations observations_;
  std::unique_ptr<Posterior> posterior_;
  double gram_scale_ = 1;
  Matrix w_;
  Vector fitted_;
};

}  // namespace gpserve
