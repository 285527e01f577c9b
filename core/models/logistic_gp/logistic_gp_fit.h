#pragma once

#include <memory>
#include <optional>

#include "core/likelihood/logistic_density.h"
#include "core/math/lbfgs.h"
#include "core/models/logistic_gp/logistic_gp.h"
#include "core/models/logistic_gp/regression_base.h"
#include "core/models/logistic_gp/sampled_logistic_gp.h"
#include "core/process/sparse_process.h"

namespace gpserve {

struct FittedLogisticGp {
  LogisticGp part;
  Report report;
};

// Fits a logistic GP on a given base, by Laplace's method with a Kronecker-factored Hessian.
class LogisticGpFit {
 public:
  // `family` is the base's: Student, normal or uniform.
  LogisticGpFit(const TrainingSet& set, const NumericTarget& target, FittedBase base, Base family,
                FitContext context);
  LogisticGpFit(const LogisticGpFit&) = delete;
  LogisticGpFit& operator=(const LogisticGpFit&) = delete;

  // Learns the hyperparameters on the first rows and a few anchors.
  void Learn();

  // The log score of each of the first rows under the present fit, when it is left out.
  const Vector& HeldOut();

  FittedLogisticGp Finish();

 private:
  static constexpr Index kPlainDraws = 2000;

  bool plain() const { return set_.dimensions() == 0; }
  Index rows() const { return std::ssize(rows_.observed); }
  struct Beliefs {
    Hyperparameters::Prior amplitude;
    Hyperparameters::Prior frequency;
  };
  Beliefs beliefs() const;
  void PlaceRows();
  void SetPrior();

  void LearnOn(Index anchors, Climb climb);
  double Missed() const;  // as in Rung
  Evidence Refit(const Hyperparameters& hyper, ModeSearch search);
  void UseDesign(const Hyperparameters& hyper, Index rows);
  Matrix ScaledCoupling() const;
  void UseCoupling();
  double FindMode(ModeSearch search);
  void UpdateSites();
  Slope LogLikelihood(const Matrix& w) const;
  Matrix SiteMean() const;
  void Solve(const Hyperparameters& hyper);
  Vector LeaveOneOut() const;
  Rung Grow(Index anchors);
  void Extend();
  void ShrinkBasis();
  SampledLogisticGp RunMcmc();

  Report Describe() const;

  // What serves for the present fit, which has this weight among those of a quadrature.
  std::vector<Tilt> Export(const SampledLogisticGp* sampled, double weight, Report& report) const;
  Tilt ExportMode() const;
  Tilt ExportDraws(const std::vector<Matrix>& draws) const;
  std::vector<Matrix> LaplaceDraws(Index count) const;
  std::vector<Matrix> MonotoneDraws(const std::vector<Matrix>& draws) const;

  const TrainingSet& set_;
  const NumericTarget& target_;
  FittedBase base_;
  Base family_;
  FitContext context_;
  WarpedGrid grid_;
  FloatMatrix cosines_;
  GridRows rows_;
  std::optional<LogisticDensityLikelihood> likelihood_;
  Hyperparameters hyper_;

  FloatMatrix anchors_;
  std::unique_ptr<SparseProcess> process_;
  Vector lambda_;
  Spectrum spectrum_;
  std::optional<KroneckerPrecision> precision_;
  Matrix w_;
  // The Gaussian sites, in the cosine coefficients: nu has a row for each row of the process.
  Matrix coupling_;
  Matrix nu_;
  Vector held_out_;  // empty until asked for
};

}  // namespace gpserve
