#pragma once

#include <memory>

#include "core/likelihood/likelihood.h"
#include "core/process/sparse_process.h"

namespace gpserve {

// A posterior over the hyperparameters and the basis weights.
struct SamplingProblem {
  Features x;
  FloatMatrix anchors;
  Hyperparameters mode;
  const Likelihood& likelihood;  // of f

  // Gaussian sites exp(nu.f - lambda |root f|^2 / 2) that resemble the likelihood of each row. They
  // decide how fast the chains mix, but not what they converge to.
  Vector lambda;
  Matrix nu;
  Matrix root;
  // The sites stretch with this power of the amplitude. It is 0 if the data fix the size of f, and
  // 1 if they fix only its signs, as when classes separate.
  double stretch = 0;
};

// At one value of the hyperparameters, the map from standard normal noise to the posterior that the
// sites would give: the noise perturbs the prior and the sites, and w is the mode of the result.
// So when the hyperparameters move and the noise stays, f keeps still where the data pin it down,
// and follows the prior elsewhere. That leaves the two nearly independent.
class Reparameterisation {
 public:
  // The problem must outlive it.
  Reparameterisation(const SamplingProblem& problem, Hyperparameters hyper, Job& job);

  const SamplingProblem& problem() const { return problem_; }
  const Hyperparameters& hyper() const { return hyper_; }
  // The noise has a row for each term and then one for each site, and a column for each function.
  Index noise_rows() const { return process_->basis().size() + process_->rows(); }
  // The prior variance that the basis misses, averaged over the rows by their weight.
  double missed() const { return lambda_.dot(process_->missed()) / lambda_.sum(); }

  struct Point {
    double height = 0;  // the exact log posterior of the hyperparameters and the noise
    Matrix by_noise;
    Vector by_hyper;  // empty unless asked for
    Matrix w;
    Matrix first_f;  // of the first few rows
    double log_likelihood = 0;
  };
  Point At(const Matrix& noise, bool with_hyper) const;

 private:
  struct Workings;
  Vector HyperGradient(const Workings& at) const;
  double SiteScale() const;

  const SamplingProblem& problem_;
  Hyperparameters hyper_;
  Outputs outputs_;
  std::unique_ptr<SparseProcess> process_;
  Vector lambda_;
  Matrix nu_;    // of f less the offset
  Matrix root_;  // of the sites on the columns of Psi w
  std::unique_ptr<Precision> precision_;
  Vector freedom_;  // that the sites pin down in each function, where the scales need it
  Matrix mean_;
};

}  // namespace gpserve
