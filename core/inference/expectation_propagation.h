#pragma once

#include <memory>

#include "core/kernel/hyperparameters.h"
#include "core/likelihood/link.h"

namespace gpserve {

// The latent mean and variance of some rows.
struct Moments {
  Matrix mean;
  Vector variance;
};

// A classifier's Gaussian posterior, by damped parallel expectation propagation. Each copy of a row
// has the site exp(nu.f - lambda |f|^2 / 2), with one lambda that the classes share. Laplace's
// method is the same loop with the cavities shrunk to points.
class ExpectationPropagation {
 public:
  // Starts the sites of the first rows from a guess at their latent values, less the prior mean.
  ExpectationPropagation(const LabelledRows& rows, Inference inference, const Vector& prior_mean,
                         const Moments& guess, Job& job);

  // Sets the posterior from the sites, and then improves the sites. `with_missed` adds the variance
  // that the basis misses. Returns the root mean square change in the latent values that the new
  // sites call for, in units of the link's width.
  double Sweep(const Process& process, bool with_missed);

  // These describe the posterior of the last sweep.
  const Matrix& w() const { return w_; }
  const Matrix& f() const { return f_; }
  const Posterior& posterior() const { return *posterior_; }
  const Vector& prior_mean() const { return prior_mean_; }
  double log_evidence() const { return log_evidence_; }
  Evidence Gradient(const Process& process) const;
  // The prediction for each row without one copy of itself, prior mean included.
  Moments LeaveOneOut(const Process& process) const;

  // Lets all the labelled rows refine the mean, beyond those of the process, which is a
  // SparseProcess. `held_out` is what LeaveOneOut gave. Only `w` and the posterior hold afterwards.
  void Extend(const Process& process, Features x, const Moments& held_out);

  // The sites of whole rows, weights included.
  Vector Lambda() const { return lambda_.cwiseProduct(weights()); }
  Matrix Nu() const { return weights().asDiagonal() * nu_; }

 private:
  struct Update {
    Matrix nu;  // where each nu should be
    Vector lambda;
    Vector log_normaliser;
  };

  Eigen::VectorBlock<const Vector> weights() const { return rows_->weights.head(lambda_.size()); }
  double OwnShare(Index row) const { return std::min(rows_->weights[row], 1.0); }
  void MatchMoments(const Vector& missed, Update& update) const;

  const LabelledRows* rows_;
  Inference inference_;
  Job* job_;
  Vector lambda_;
  Matrix nu_;

  Vector prior_mean_;
  Vector factored_lambda_;  // the site precisions that `posterior_` was made from
  Matrix factored_nu_;
  std::unique_ptr<Posterior> posterior_;
  Matrix w_;
  Matrix f_;
  Vector variance_;
  double log_evidence_ = 0;
};

}  // namespace gpserve
