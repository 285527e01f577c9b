#pragma once

#include <cmath>
#include <functional>
#include <utility>

#include "core/distribution/numeric_target.h"
#include "core/likelihood/student_t.h"

namespace gpserve {

// Gaussian observations of one function: each copy of row i sees `target` with precision `lambda`.
struct Observations {
  Vector target;
  Vector lambda;
  Vector weights;

  Vector total_lambda() const { return lambda.cwiseProduct(weights); }
};

// A target is f plus Gaussian noise, which may vary from row to row. If `robust`, the target is
// warped by a learned asinh, and gross outliers are set aside.
class GaussianLikelihood final : public Likelihood {
 public:
  // Only the first `held` rows have a noise of their own, and can be distrusted.
  GaussianLikelihood(const NumericTarget& target, const Vector& weights, Index held, bool robust);

  const Vector& weights() const override { return weights_; }
  Derivatives At(Index first, Marginals f) const override;
  // Those of a Student-t, so that a few outliers decide nothing.
  Derivatives Judged(const Marginals& held_out) const override;
  double Dispersion(const Marginals& held_out) const override;

  // Takes the noise and the warp, and from then on describes this many rows.
  void Use(const Hyperparameters& hyper, Index rows);
  Observations Observed() const;
  // With more variance in each row: `missed`, and that of the target's rounding.
  Observations Observed(const Vector& missed) const;
  // Completes the evidence of Observed(): the warp's Jacobian and knee, and the noise's floor.
  void Complete(const Hyperparameters& hyper, const Vector& fitted, Evidence& evidence) const;
  // Differentiate, for every row. Beyond a few standard deviations, a robust row pulls no harder.
  std::function<double(Index, View<float>)> OfAllRows(double missed) const;

  // Takes the noise of the held rows, and weights down those whose error is far beyond it.
  void Reweight(Vector log_relative_noise, const Marginals& held_out);
  // That of every row, for OfAllRows.
  void UseStreamedNoise(Vector log_relative_noise) {
    streamed_noise_ = std::move(log_relative_noise);
  }

  const OutputWarp& warp() const { return warp_; }
  double noise() const { return noise_; }
  Vector Noises() const { return noise_ * log_relative_noise_.head(rows()).array().exp(); }
  double TypicalNoise() const { return noise_ * std::exp(log_relative_noise_.mean()); }
  // Whether single precision would add to the noise, under a prior of this variance.
  bool NeedsDoublePrecision(double variance) const;
  // The variance that rounding adds to each row.
  Vector Rounding() const;
  // Rounding included.
  Vector SquaredErrors(const Marginals& held_out) const;
  StudentErrors Errors(const Marginals& held_out, const Vector& log_relative_noise) const;

 private:
  struct Warped {
    Vector target;
    Vector log_slope;
  };
  Index rows() const { return warped_.target.size(); }
  Warped WarpTargets(const OutputWarp& warp, Index rows) const;
  Vector Trusted() const { return weights_.head(rows()).cwiseProduct(trust_.head(rows())); }

  const NumericTarget& target_;
  const Vector& weights_;
  bool robust_;
  Vector log_relative_noise_;
  Vector streamed_noise_;
  Vector trust_;

  OutputWarp warp_;
  double noise_ = 1;
  Warped warped_;
};

}  // namespace gpserve
