#pragma once

#include <optional>

#include "core/data/training_set.h"
#include "core/likelihood/likelihood.h"
#include "core/process/layout.h"

namespace gpserve {

// Leaving a row out takes a few copies of it along, or they would give its target away. Many more
// are replicates, and stay.
inline constexpr double kMostCopiesLeftOut = 3;

// How far an iterative approximation goes. Each says what its steps are, and what it compares with
// the tolerance.
struct StoppingRule {
  int most_steps = 0;
  double tolerance = 0;
  double tolerance_for_each_row = 0;
};

// A Gaussian posterior of a GP under a likelihood. Each fit starts from the one before it.
class Approximation {
 public:
  // Both must outlive it.
  Approximation(const TrainingSet& set, const Likelihood& likelihood, Job& job)
      : set_(set), likelihood_(likelihood), job_(job) {}
  Approximation(const Approximation&) = delete;
  Approximation& operator=(const Approximation&) = delete;
  virtual ~Approximation() = default;

  // Fits for the sake of the evidence, which leaves out the variance that anchors miss.
  virtual Evidence Evaluate(const Layout& layout, const Hyperparameters& hyper,
                            StoppingRule stopping) = 0;
  // Fits for the sake of predictions.
  virtual void Condition(const Layout& layout, const Hyperparameters& hyper,
                         StoppingRule stopping) = 0;
  // Gives a start to the rows that the layout has gained since the last fit.
  virtual void TakeRows(const Layout& /*layout*/, const Hyperparameters& /*hyper*/,
                        StoppingRule /*stopping*/) {}
  // Goes on from where Condition stopped.
  virtual void Settle(StoppingRule /*stopping*/) {}
  // Lets the rows beyond the layout refine the mean, in constant memory.
  virtual void Stream() {}

  const Likelihood& likelihood() const { return likelihood_; }

  // The rest describe the last fit.
  virtual const Process& process() const = 0;
  virtual double LogEvidenceForEachRow() const = 0;
  virtual double DegreesOfFreedom() const = 0;
  // The variance of the fitted function over the rows, as a ratio to what one row can tell apart.
  virtual double SignalToNoise() const = 0;
  // About how many nats for each row are lost to the variance that the anchors miss.
  virtual double MissedNats() const { return 0; }
  // How much each of the first rows needs an anchor near it.
  virtual Vector Importance(Index rows) const { return likelihood_.weights().head(rows); }

  // The prediction for each of the first rows without itself, and its log score.
  const Marginals& HeldOut() const {
    if (!held_out_) held_out_ = LeaveOneOut();
    return *held_out_;
  }
  const Vector& HeldOutScores() const {
    if (!scores_) scores_ = likelihood_.Scores(HeldOut());
    return *scores_;
  }

 protected:
  void ForgetHeldOut() {
    held_out_.reset();
    scores_.reset();
  }
  double HeldWeight() const { return set_.weights.head(process().rows()).sum(); }

  const TrainingSet& set_;
  const Likelihood& likelihood_;
  Job& job_;

 private:
  virtual Marginals LeaveOneOut() const = 0;

  mutable std::optional<Marginals> held_out_;
  mutable std::optional<Vector> scores_;
};

}  // namespace gpserve
