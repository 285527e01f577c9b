#pragma once

#include <utility>

#include "core/likelihood/likelihood.h"

namespace gpserve {

// Errors, seen as Student-t with scales in proportion to the roots of the variances given.
struct StudentErrors {
  StudentErrors(const Vector& squares, const Vector& variances, const Vector& weights);

  double factor = 1;      // on the variances, which gives the squared scales that fit best
  Eigen::ArrayXd ratios;  // of each square to its squared scale
  Eigen::ArrayXd scores;  // the log density of each error
};

// Student-t errors whose variance is `known` + `noise` exp(f), so that f is a log relative noise.
// Its curvature is the Fisher information, and it is evaluated at the mean of f.
class NoiseLikelihood final : public Likelihood {
 public:
  explicit NoiseLikelihood(const Vector& weights) : weights_(weights) {}

  void Observe(Vector squares, Vector known, double noise) {
    squares_ = std::move(squares);
    known_ = std::move(known);
    noise_ = noise;
  }

  const Vector& weights() const override { return weights_; }
  Derivatives At(Index first, Marginals f) const override;

  // What one error that is all noise says about f.
  static double Information();

 private:
  const Vector& weights_;
  Vector squares_;
  Vector known_;
  double noise_ = 1;
};

}  // namespace gpserve
