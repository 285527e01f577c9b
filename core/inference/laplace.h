#pragma once

#include <memory>
#include <optional>

#include "core/inference/approximation.h"

namespace gpserve {

// Laplace's method for many functions whose curvature is much the same in every row, so that the
// Hessian is a Kronecker product. The stopping rule is that of the search for the mode, in nats.
// The layouts must have anchors. Without features the process has one row, and the likelihood's
// Differentiate must pool all the rows in it.
class Laplace final : public Approximation {
 public:
  // Each row's site is exp(nu.f - lambda f.coupling.f / 2).
  struct Sites {
    Vector lambda;
    Matrix nu;
    Matrix coupling;
  };

  Laplace(const TrainingSet& set, const Likelihood& likelihood, Job& job);

  Evidence Evaluate(const Layout& layout, const Hyperparameters& hyper,
                    StoppingRule stopping) override;
  void Condition(const Layout& layout, const Hyperparameters& hyper,
                 StoppingRule stopping) override;
  void TakeRows(const Layout& layout, const Hyperparameters& hyper, StoppingRule stopping) override;
  void Stream() override;

  const SparseProcess& process() const override { return *process_; }
  double LogEvidenceForEachRow() const override;
  double DegreesOfFreedom() const override { return precision_->DegreesOfFreedom().sum(); }
  double SignalToNoise() const override;
  double MissedNats() const override {
    return set_.Mean(process_->missed()) * precision_->coupling().values.sum();
  }

  // The mode of the basis weights. The latent functions are Psi w diag(scale).
  const Matrix& w() const { return w_; }
  const Vector& scale() const { return outputs_.scale; }
  const KroneckerPrecision& precision() const { return *precision_; }
  // Of the held rows, at other weights.
  double LogLikelihoodAt(const Matrix& w) const { return LogLikelihood(w).value; }
  // The likelihood has gained or lost some last functions. The next fit starts from the rest.
  void FollowFunctions(const Hyperparameters& hyper);

  // The next fit starts from these.
  Sites& sites() { return sites_; }
  const Sites& sites() const { return sites_; }

 private:
  bool pooled() const { return set_.dimensions() == 0; }
  void UseProcess(const Layout& layout, const Hyperparameters& hyper, Index rows);
  Matrix ScaledCoupling() const {
    return scale().asDiagonal() * sites_.coupling * scale().asDiagonal();
  }
  Matrix SiteMean() const;
  Slope LogLikelihood(const Matrix& w, bool streamed = false) const;
  // Moves to the mode, and returns the log posterior there.
  double Fit(const Layout& layout, const Hyperparameters& hyper, Index rows, StoppingRule stopping,
             Job* clock);
  void UpdateSites();
  Marginals LeaveOneOut() const override;

  Sites sites_;
  Vector fitted_at_;  // the hyperparameters
  std::unique_ptr<SparseProcess> process_;
  Outputs outputs_;
  std::optional<KroneckerPrecision> precision_;
  Matrix w_;
};

}  // namespace gpserve
