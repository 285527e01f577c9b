#pragma once

#include <memory>
#include <optional>

#include "core/fit/kernel_search.h"
#include "core/fit/numeric_target.h"
#include "core/gp/regression.h"
#include "core/model/predictor.h"

namespace gpserve {

// A GP regression on a target, which it may learn to warp. The caller may say how the noise varies
// from row to row, and which rows to distrust.
class CentreFit {
 public:
  // `robust` lets it warp the target and set gross outliers aside.
  CentreFit(const TrainingSet& set, const NumericTarget& target, Trend trend, bool robust,
            FitContext context);

  // These learn the hyperparameters on the first rows: from scratch, and from the last fit.
  void Sketch(Index anchors);
  void Polish(Index anchors, int most_steps);
  Evidence Refit(const Hyperparameters& hyper);

  // Fits the head of the rows on new anchors, or with other hyperparameters on the same ones.
  Rung Solve(Index anchors);
  Rung Solve(const Hyperparameters& hyper);

  // Lets the rows beyond the head refine the mean. It needs the noise of every row.
  void Extend(const Vector& log_relative_noise);

  // The rest describes the last Solve, for each row of the head.
  struct Residuals {
    Vector mean;      // without the row itself
    Vector variance;  // of that mean
    Vector squares;   // of the error, rounding included
  };
  const Residuals& residuals() const { return residuals_; }

  void SetLogRelativeNoise(Vector values) { log_relative_noise_ = std::move(values); }
  // Weights down the rows whose error is far beyond the noise.
  void Distrust();

  const Hyperparameters& hyper() const { return hyper_; }
  const OutputWarp& warp() const { return warp_; }
  double noise() const { return noise_; }
  std::shared_ptr<const Predictor> Export() const;
  Report Describe() const;

 private:
  struct Warped {
    Vector target;
    Vector log_slope;
  };
  Warped WarpTargets(const OutputWarp& warp, Index rows) const;
  OutputWarp WarpAt(const Hyperparameters& hyper, double nudge = 0) const;
  void Rebuild(const Hyperparameters& hyper, Index rows);
  Rung UpdateResiduals();

  const TrainingSet& set_;
  const NumericTarget& target_;
  bool robust_;
  FitContext context_;
  Hyperparameters hyper_;
  Vector log_relative_noise_;
  Vector trust_;

  FloatMatrix anchors_;
  OutputWarp warp_;
  double noise_ = 1;
  Warped warped_;
  std::unique_ptr<Design> design_;
  std::optional<GaussianPosterior> posterior_;
  Residuals residuals_;
};

// The squared scale of the Student-t that best fits errors with these squares.
double StudentVarianceFactor(const Eigen::ArrayXd& ratios, const Eigen::ArrayXd& weights);

}  // namespace gpserve
