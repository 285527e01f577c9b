#pragma once

#include <functional>

#include "core/data/training_set.h"
#include "core/likelihood/likelihood.h"
#include "core/math/job.h"

namespace gpserve {

// What a posterior says of each row without the Gaussian sites of its cluster. Each site has a
// precision, and a pull on the posterior mean. The rows of a cluster are so near that they count as
// one point.
Marginals WithoutSites(Marginals posterior, const Vector& precisions, const Matrix& pulls,
                       const Clusters& clusters);

// Lets a likelihood learn its own parameters from what the other rows say of each.
using Adaptation = std::function<void(const Marginals&)>;

// The Gaussian posterior of latent values, given a site exp(nu.f - lambda |f|^2 / 2) at each row.
class SiteSolver {
 public:
  virtual ~SiteSolver() = default;
  // Returns the variance at each row. This is the costly part.
  virtual Vector Factorise(const Vector& lambda) = 0;
  // Returns the means, which are linear in nu.
  virtual Matrix Solve(const Matrix& nu) = 0;
};

// Parallel expectation propagation, on any solver. Each copy of a row has one site, with one lambda
// that the functions share.
class Sites {
 public:
  // Damped steps suit any likelihood. Full ones are quicker for one that is nearly Gaussian.
  enum class Steps : uint8_t { kDamped, kFull };

  Sites(const Likelihood& likelihood, Steps steps, Job& job)
      : likelihood_(likelihood), steps_(steps), job_(job) {}

  // The likelihood sees the solver's values plus these. It has a row for each row that has a site.
  Marginals offset;

  // Matches the sites to the likelihood under these cavities.
  void Start(Marginals cavities);

  // One sweep is these two. The first sets the posterior from the sites, and settles nu. The second
  // moves lambda. A full step waits for the next sweep, so the likelihood may change in between.
  void Propagate(SiteSolver& solver);
  void Update();

  // Of the solver's values, as Propagate left them.
  const Marginals& posterior() const { return posterior_; }
  const Marginals& cavities() const { return cavities_; }

  // Of the likelihood's values at each row without its cluster. It takes the posterior's variances.
  Marginals HeldOut(const Vector& variances, const Clusters& clusters) const;

  // The sum of the logs of the sites' normalisers.
  double LogNormaliser() const { return weights().dot(log_normalisers_); }
  // The root mean square move of the means in the last damped Propagate, in units of the link's
  // width.
  double change() const { return change_; }

  Index rows() const { return lambda_.size(); }
  // Of one copy of each row, and then of whole rows.
  const Vector& lambda() const { return lambda_; }
  Vector Lambda() const { return lambda_.cwiseProduct(weights()); }
  Matrix Nu() const { return weights().asDiagonal() * nu_; }
  // The gradient of one copy's site at the posterior mean, which Update leaves as it is.
  Matrix Pulls() const { return nu_ - (lambda_.asDiagonal() * posterior_.mean); }

 private:
  Eigen::VectorBlock<const Vector> weights() const { return likelihood_.weights().head(rows()); }
  void Match();
  void FindCavities();
  void SettleMeans(SiteSolver& solver);

  const Likelihood& likelihood_;
  Steps steps_;
  Job& job_;
  Vector lambda_;
  Matrix nu_;
  Vector factored_lambda_;  // those that the solver was last given
  Marginals posterior_;
  Marginals cavities_;
  Derivatives tilted_;
  Vector log_normalisers_;
  double change_ = INFINITY;
  bool step_is_due_ = false;
};

}  // namespace gpserve
