#pragma once

#include "core/gp/hyperparameters.h"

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
  // The design must outlive the posterior.
  GaussianPosterior(const Design& design, Observations observations);

  // Takes in more observations, at rows that start with the design's own. Each pass over them costs
  // rows times anchors, not anchors squared: the mean is found by iteration, and the precision is
  // scaled up from that of the design's rows.
  void Extend(Features x, const Observations& all, Job& job);

  const Matrix& w() const { return w_; }
  const SharedPrecision& precision() const { return precision_; }
  const Vector& fitted() const { return fitted_; }

  // The slot for the noise has the gradient in the log of a factor on every observation's variance.
  Evidence Gradient() const;
  double LogEvidence() const;

  struct HeldOut {
    Vector mean;
    Vector variance;  // within the basis
  };
  // The prediction for each of the design's rows without itself.
  HeldOut LeaveOneOut() const;

 private:
  const Design* design_;
  Observations observations_;
  Matrix gram_;
  double gram_scale_ = 1;
  SharedPrecision precision_;
  Matrix w_;
  Vector fitted_;
};

}  // namespace gpserve
