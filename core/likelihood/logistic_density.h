#pragma once

#include <span>
#include <vector>

#include "core/distribution/grid.h"
#include "core/kernel/spectrum.h"
#include "core/likelihood/likelihood.h"

namespace gpserve {

// The targets of a logistic GP, as positions on its grid.
struct GridRows {
  std::vector<Span> observed;
  std::vector<Span> allowed;  // empty if the target has no walls
  Vector weights;
  // For each row, whether its target is just known to lie somewhere in its span; or empty.
  std::vector<bool> censored = {};
};

// The likelihood of a logistic GP, as a function of each row's cosine coefficients. The observation
// is the mean of h over the row's interval, which keeps it concave and keeps ties from growing
// spikes. It is evaluated at the mean of f, and all rows share one curvature.
class LogisticDensityLikelihood : public Likelihood {
 public:
  // If `pooled`, the rows all have the same h, and Differentiate takes them as one row.
  LogisticDensityLikelihood(GridRows rows, const WarpedGrid& grid, Index frequencies,
                            SpectralDensity spectrum, bool pooled);

  const Vector& weights() const final { return rows_.weights; }
  Derivatives At(Index first, Marginals f) const final;
  Index functions() const final { return cosines_.rows(); }
  Outputs OutputsAt(const Hyperparameters& hyper) const override;
  Matrix Coupling(const FloatMatrix& f) const final;
  double Differentiate(Index first, View<float> f) const final;

  const FloatMatrix& cosines() const { return cosines_; }
  void UseFrequencies(Index count) { cosines_ = Cosines(t_, count); }

 private:
  // Turns a row of h into probabilities, and returns the log of the normaliser.
  double Normalise(Index row, std::span<float> h) const;
  bool IsCensored(Index row) const {
    return !rows_.censored.empty() && rows_.censored[static_cast<size_t>(row)];
  }
  // Adds the weighted probabilities within a censored row's span, and returns its weighted score.
  double AddCensored(Index row, const Eigen::RowVectorXf& p,
                     Eigen::Ref<Eigen::RowVectorXf> sums) const;
  // As Differentiate without pooling, but returns the running sum after each row.
  Vector DifferentiateEach(Index first, View<float> f) const;

  GridRows rows_;
  Vector t_;
  FloatMatrix cosines_;
  SpectralDensity spectrum_;
  Eigen::RowVectorXf log_masses_;
  Eigen::RowVectorXd pooled_;  // the total weight on each knot
};

}  // namespace gpserve
