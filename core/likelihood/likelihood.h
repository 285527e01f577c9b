#pragma once

#include "core/kernel/hyperparameters.h"

namespace gpserve {

// A belief about the latent values of some rows: f ~ N(mean, variance I), a column for each
// function.
struct Marginals {
  Matrix mean;
  Vector variance;
};

// Of log E p(y | f) in the mean of f, for one copy of each row.
struct Derivatives {
  Vector value;
  Matrix gradient;
  Vector curvature;  // minus the Hessian is about this times the likelihood's coupling
};

// How the hyperparameters act beyond the kernel: a likelihood sees f = offset + scale GP.
struct Outputs {
  Vector offset;
  Vector offset_slope;  // in the log amplitude
  Vector scale;
  Vector scale_slope;  // of log scale, in the log frequency
};

// p(y | f) for the training rows. It knows nothing of how a GP is computed or approximated. One
// that gives weights() and At() can be fitted by EP, by Fisher scoring and by the sampler.
class Likelihood {
 public:
  virtual ~Likelihood() = default;

  // How many copies each row stands for.
  virtual const Vector& weights() const = 0;
  // At the rows from `first` on. A variance of 0 gives the likelihood itself. The derivatives are
  // the moments of the distribution that EP calls tilted.
  virtual Derivatives At(Index first, Marginals f) const = 0;

  virtual Index functions() const { return 1; }
  // Softmax ignores the sum of its functions, so it has one fewer of these.
  virtual Index free_functions() const { return functions(); }
  // A variance v flattens it by about sqrt(1 + flattening v).
  virtual double flattening() const { return 0; }
  virtual Outputs OutputsAt(const Hyperparameters& hyper) const;
  // How the functions share the curvature, on average over the first rows.
  virtual Matrix Coupling(const FloatMatrix& f) const {
    return Matrix::Identity(f.cols(), f.cols());
  }
  // What a fit is judged by: the log score of each of the first rows, predicted without itself.
  virtual Vector Scores(const Marginals& held_out) const { return Judged(held_out).value; }
  // The same, with its derivatives.
  virtual Derivatives Judged(const Marginals& held_out) const { return At(0, held_out); }
  // If it has a noise, the mean ratio of the squared errors to their predicted variances.
  virtual double Dispersion(const Marginals& /*held_out*/) const { return 1; }

  // Replaces the values of the rows from `first` on by the gradient of their weighted log
  // likelihood, and returns that. It is the inner loop of mode searches and samplers.
  virtual double Differentiate(Index first, View<float> f) const {
    return DifferentiateAround(first, f, Vector::Zero(f.cols()), 0);
  }
  // The same, on average over N(f + offset, variance I).
  double DifferentiateAround(Index first, View<float> f, const Vector& offset,
                             double variance) const;
};

}  // namespace gpserve
