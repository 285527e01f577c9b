#pragma once

#include "core/models/regression/centre_fit.h"
#include "core/process/predictor.h"
#include "core/process/sparse_process.h"

namespace gpserve {

// A GP for the log of the noise variance, relative to a regression's own level. It is fitted by
// Fisher scoring to the regression's leave-one-out errors, which are Student-t.
class NoiseFit {
 public:
  NoiseFit(const TrainingSet& set, const CentreFit& centre, FitContext context);

  void Learn(Climb climb);
  void Solve();

  const Vector& fitted() const { return fitted_; }
  Vector LeaveOneOut() const { return posterior_->LeaveOneOut().mean; }
  std::shared_ptr<const Predictor> Export() const;
  Report Describe() const;

 private:
  void Rebuild(const Hyperparameters& hyper, const FloatMatrix& anchors, Index rows);
  // One step of Fisher scoring. Returns the root mean square change that it called for.
  double Step();

  const TrainingSet& set_;
  const CentreFit& centre_;
  FitContext context_;
  Hyperparameters hyper_;
  Vector fitted_;
  std::unique_ptr<SparseProcess> process_;
  std::optional<GaussianPosterior> posterior_;
};

}  // namespace gpserve
