#pragma once

#include <memory>
#include <optional>

#include "core/distribution/numeric_target.h"
#include "core/inference/gaussian_posterior.h"
#include "core/train/trainer.h"

namespace gpserve {

// Errors, seen as Student-t with scales in proportion to the roots of the variances given.
struct StudentErrors {
  StudentErrors(const Vector& squares, const Vector& variances, const Vector& weights);

  double factor = 1;      // on the variances, which gives the squared scales that fit best
  Eigen::ArrayXd ratios;  // of each square to its squared scale
  Eigen::ArrayXd scores;  // the log density of each error
};

// A GP regression on a target, which it may learn to warp. The caller may say how the noise varies
// from row to row, and which rows to distrust.
class CentreFit {
 public:
  static constexpr Index kLearningRows = 3000;

  // `robust` lets it warp the target and set gross outliers aside.
  CentreFit(const TrainingSet& set, const NumericTarget& target, Trend trend, bool robust,
            FitContext context);

  // How finely the rows are seen: through anchors, or exactly within neighbourhoods of some size.
  struct Detail {
    Index anchors = 0;
    Index neighbours = 0;
  };

  // These learn the hyperparameters on the first rows: from scratch, and from the last fit.
  void Sketch(Index anchors);
  void Polish(Detail detail, int most_steps, Index most_rows = kLearningRows);
  Evidence Refit(const Hyperparameters& hyper);

  // Fits the head of the rows afresh, or with other hyperparameters on the same layout.
  Rung Solve(Detail detail);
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
  Expansion Expand() const { return posterior_->Expand(); }
  Report Describe() const;

 private:
  struct Warped {
    Vector target;
    Vector log_slope;
  };
  Warped WarpTargets(const OutputWarp& warp, Index rows) const;
  OutputWarp WarpAt(const Hyperparameters& hyper, double nudge = 0) const;
  void LayOut(Detail detail, Index rows);
  void Rebuild(const Hyperparameters& hyper);
  Vector Noises() const { return noise_ * log_relative_noise_.array().exp(); }
  StudentErrors Errors() const;
  Rung UpdateResiduals();

  const TrainingSet& set_;
  const NumericTarget& target_;
  bool robust_;
  FitContext context_;
  Hyperparameters hyper_;
  Vector log_relative_noise_;
  Vector trust_;

  Layout layout_;
  Index layout_rows_ = 0;
  OutputWarp warp_;
  double noise_ = 1;
  Warped warped_;
  Vector rounding_;  // the variance that it adds to each warped target, in the last Solve
  std::unique_ptr<Process> process_;
  std::optional<GaussianPosterior> posterior_;
  Residuals residuals_;
};

}  // namespace gpserve
