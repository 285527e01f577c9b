#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "core/inference/approximation.h"

namespace gpserve {

// Damped parallel expectation propagation. Each copy of a row has the site exp(nu.f - lambda |f|^2
// / 2), with one lambda that the functions share. Each fit makes one sweep, and then up to the
// effort's steps more, until one moves f by less than the tolerance, in units of the link's width.
class ExpectationPropagation final : public Approximation {
 public:
  // With the cavities shrunk to points it is Laplace propagation, which ends at Laplace's
  // approximation.
  enum class Cavity : uint8_t { kGaussian, kPoint };
  ExpectationPropagation(const TrainingSet& set, const Likelihood& likelihood, Cavity cavity,
                         Job& job)
      : Approximation(set, likelihood, job), points_(cavity == Cavity::kPoint) {}

  Evidence Evaluate(const Layout& layout, const Hyperparameters& hyper, Effort effort) override;
  void Condition(const Layout& layout, const Hyperparameters& hyper, Effort effort) override;
  void TakeRows(const Layout& layout, const Hyperparameters& hyper, Effort effort) override;
  void Settle(Effort effort) override;
  void Stream() override;

  const Process& process() const override { return *process_; }
  double LogEvidenceForEachRow() const override { return log_evidence_ / HeldWeight(); }
  double DegreesOfFreedom() const override { return posterior_->DegreesOfFreedom(); }
  double SignalToNoise() const override {
    return Lambda().sum() / HeldWeight() * ColumnVariances(f_).sum();
  }
  double MissedNats() const override;
  // Anchors go where the predictions are wrong.
  Vector Importance(Index rows) const override;

  Expansion Expand() const { return posterior_->Expand(w_); }
  // The posterior mean at the rows is the prior mean plus f.
  const Vector& prior_mean() const { return outputs_.offset; }
  const Matrix& f() const { return f_; }
  // The sites of whole rows, weights included.
  Vector Lambda() const { return lambda_.cwiseProduct(weights()); }
  Matrix Nu() const { return weights().asDiagonal() * nu_; }

 private:
  struct Update {
    Matrix nu;  // where each nu should be
    Vector lambda;
    Vector log_normaliser;
  };
  Eigen::VectorBlock<const Vector> weights() const {
    return likelihood_.weights().head(lambda_.size());
  }
  double OwnShare(Index row) const { return std::min(likelihood_.weights()[row], 1.0); }
  // Starts the sites from a guess at the latent values, less the prior mean.
  void Start(const Marginals& guess, const Vector& prior_mean);
  void Fit(const Layout& layout, const Hyperparameters& hyper, bool with_missed, Effort effort);
  // Sets the posterior from the sites, and then improves the sites.
  void Sweep();
  void MatchMoments(const Vector& missed, Update& update) const;
  Marginals LeaveOneOut() const override;

  bool points_;
  Vector lambda_;
  Matrix nu_;

  std::unique_ptr<Process> process_;
  Outputs outputs_;
  bool with_missed_ = false;

  // Of the last sweep.
  Vector factored_lambda_;  // the site precisions that `posterior_` was made from
  Matrix factored_nu_;
  std::unique_ptr<Posterior> posterior_;
  Matrix w_;
  Matrix f_;
  Vector variance_;
  double log_evidence_ = 0;
  double change_ = 0;
  double seconds_ = 0;
};

}  // namespace gpserve
