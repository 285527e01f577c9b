#pragma once

#include "core/api/supervisor.h"
#include "core/process/predictor.h"

namespace gpserve {

// How the values of a latent function at some rows vary together. Their variances are left to the
// caller, who knows them better: they pool every member of a model.
class Correlation {
 public:
  static Correlation OfPrior(const Covariance& prior, Features x);

  // `scatter` has a column for each draw that a model holds: its deviation from their mean, times
  // the root of its weight.
  static Correlation OfPosterior(const Predictor& predictor, Features x,
                                 const Matrix& scatter = {});

  Index size() const { return x_.rows(); }

  // The correlations of `count` consecutive rows with all of them.
  Matrix Block(Index first, Index count) const;

  // Joint draws of mean 0 and variance 1, one in each row. They omit detail whose variance is below
  // `resolution`.
  Matrix Draw(Index count, double resolution, Random& random) const;

 private:
  // The covariance is that of `prior` if it counts, plus added added^T, less explained explained^T.
  Correlation(const Covariance& prior, bool prior_counts, Features x, const Matrix& added,
              Matrix explained, Supervisor::Loan loan);

  Supervisor::Loan loan_;

  FloatMatrix x_;
  BasisTerms<double> kernel_;
  double kernel_variance_;
  Matrix added_;
  Matrix explained_;
  Vector inverse_sd_;
};

}  // namespace gpserve
