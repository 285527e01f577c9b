#pragma once

#include <cstdint>
#include <memory>

#include "core/inference/approximation.h"
#include "core/inference/sites.h"

namespace gpserve {

// Expectation propagation for a GP. Each fit makes one sweep, and then up to the stopping rule's
// steps more, until one moves f by less than the tolerance, in units of the link's width.
class ExpectationPropagation final : public Approximation, private SiteSolver {
 public:
  // With the cavities shrunk to points it is Laplace propagation, which ends at Laplace's
  // approximation.
  enum class Cavity : uint8_t { kGaussian, kPoint };
  ExpectationPropagation(const TrainingSet& set, const Likelihood& likelihood, Cavity cavity,
                         Job& job)
      : Approximation(set, likelihood, job),
        points_(cavity == Cavity::kPoint),
        sites_(likelihood, Sites::Steps::kDamped, job) {}
  // For a likelihood that is nearly Gaussian, and learns its own parameters after each sweep. Each
  // fit then makes all the steps that it may, and has no evidence but its gradient.
  ExpectationPropagation(const TrainingSet& set, const Likelihood& likelihood, Adaptation adapt,
                         Job& job)
      : Approximation(set, likelihood, job),
        adapt_(std::move(adapt)),
        sites_(likelihood, Sites::Steps::kFull, job) {}

  Evidence Evaluate(const Layout& layout, const Hyperparameters& hyper,
                    StoppingRule stopping) override;
  void Condition(const Layout& layout, const Hyperparameters& hyper,
                 StoppingRule stopping) override;
  void TakeRows(const Layout& layout, const Hyperparameters& hyper, StoppingRule stopping) override;
  void Settle(StoppingRule stopping) override;
  void Stream() override;

  const Process& process() const override { return *process_; }
  double LogEvidenceForEachRow() const override { return log_evidence_ / HeldWeight(); }
  double DegreesOfFreedom() const override { return posterior_->DegreesOfFreedom(); }
  double SignalToNoise() const override {
    return Lambda().sum() / HeldWeight() * ColumnVariances(f()).sum();
  }
  double MissedNats() const override;
  // Anchors go where the predictions are wrong.
  Vector Importance(Index rows) const override;

  Expansion Expand() const { return posterior_->Expand(w_); }
  // The posterior mean at the rows is the prior mean plus f.
  const Vector& prior_mean() const { return outputs_.offset; }
  const Matrix& f() const { return sites_.posterior().mean; }
  // The sites of whole rows, weights included.
  Vector Lambda() const { return sites_.Lambda(); }
  Matrix Nu() const { return sites_.Nu(); }

 private:
  Eigen::VectorBlock<const Vector> weights() const {
    return likelihood_.weights().head(sites_.rows());
  }

  Vector Factorise(const Vector& lambda) override;
  Matrix Solve(const Matrix& nu) override { return process_->Times(posterior_->Weights(nu)); }

  // Starts the sites from a guess at the latent values, less the prior mean.
  void Start(Marginals guess, const Vector& prior_mean);
  void Fit(const Layout& layout, const Hyperparameters& hyper, bool with_missed,
           StoppingRule stopping);
  void Sweep();
  Marginals LeaveOneOut() const override;

  bool points_ = false;
  Adaptation adapt_;
  Sites sites_;
  std::unique_ptr<Process> process_;
  Outputs outputs_;
  bool with_missed_ = false;

  // Of the last sweep.
  std::unique_ptr<Posterior> posterior_;
  Matrix w_;
  double log_evidence_ = 0;
  double seconds_ = 0;
};

}  // namespace gpserve
