#pragma once

#include <memory>

#include "core/inference/approximation.h"
#include "core/likelihood/gaussian.h"

namespace gpserve {

// What the fits to Gaussian observations share: their posterior has a closed form.
class GaussianApproximation : public Approximation {
 public:
  using Approximation::Approximation;

  const Process& process() const final { return *process_; }
  double LogEvidenceForEachRow() const final { return LogEvidence() / HeldWeight(); }
  double DegreesOfFreedom() const final { return posterior_->DegreesOfFreedom(); }

 protected:
  void UseProcess(const Layout& layout, const Covariance& covariance, Arithmetic arithmetic);
  void Solve(Observations observations);
  // The slot for the noise has the gradient in the log of a factor on every observation's variance.
  Evidence Gradient() const;
  Marginals LeaveOneOut() const final;

  std::unique_ptr<Process> process_;
  std::unique_ptr<Posterior> posterior_;
  Observations observations_;
  double streamed_scale_ = 1;  // of the precision
  Matrix w_;
  Vector fitted_;

 private:
  double LogEvidence() const;
};

// GP regression. It takes no steps, so it needs no stopping rule.
class ExactInference final : public GaussianApproximation {
 public:
  ExactInference(const TrainingSet& set, GaussianLikelihood& likelihood, Job& job)
      : GaussianApproximation(set, likelihood, job), gaussian_(likelihood) {}

  Evidence Evaluate(const Layout& layout, const Hyperparameters& hyper,
                    StoppingRule stopping) override;
  void Condition(const Layout& layout, const Hyperparameters& hyper,
                 StoppingRule stopping) override;
  void Stream() override;
  double SignalToNoise() const override {
    return ColumnVariances(fitted_)[0] / gaussian_.TypicalNoise();
  }
  double MissedNats() const override;

  Expansion Expand() const { return posterior_->Expand(w_); }

 private:
  void Use(const Layout& layout, const Hyperparameters& hyper);

  GaussianLikelihood& gaussian_;
};

// Laplace's method for one function, by iteratively reweighted least squares. It ends when a step
// changes f by less than the tolerance, in root mean square. The layouts must have anchors.
class FisherScoring final : public GaussianApproximation {
 public:
  // It never sees more than `rows`. A row's typical curvature is `information`.
  FisherScoring(const TrainingSet& set, const Likelihood& likelihood, Index rows,
                double information, Job& job)
      : GaussianApproximation(set, likelihood, job),
        information_(information),
        f_(Vector::Zero(rows)) {}

  Evidence Evaluate(const Layout& layout, const Hyperparameters& hyper,
                    StoppingRule stopping) override {
    Condition(layout, hyper, stopping);
    return Gradient();
  }
  void Condition(const Layout& layout, const Hyperparameters& hyper,
                 StoppingRule stopping) override;
  double SignalToNoise() const override { return information_ * ColumnVariances(f_)[0]; }

  const Vector& f() const { return f_; }
  // Without the variance.
  Expansion ExpandMean() const { return posterior_->ExpandMean(w_); }

 private:
  double information_;
  Vector f_;
};

}  // namespace gpserve
