#pragma once

#include <vector>

#include "core/distribution/grid.h"
#include "core/likelihood/likelihood.h"

namespace gpserve {

// sqrt(2) cos(pi k t) at each knot, for k from 1 to `frequencies`.
FloatMatrix Cosines(const Vector& t, Index frequencies);

// The prior standard deviation of each cosine's coefficient, which is the kernel in t.
struct Spectrum {
  Spectrum() = default;
  Spectrum(Kernel kernel, double log_frequency, Index frequencies);

  // The frequency of a kernel with this length scale in t.
  static double FrequencyOf(double length);

  Vector sd;     // of unit norm
  Vector slope;  // of log sd in the log frequency
};

// The targets of a logistic GP, as positions on its grid.
struct GridRows {
  std::vector<Span> observed;
  std::vector<Span> allowed;  // empty if the target has no walls
  Vector weights;
};

// The likelihood of a logistic GP, as a function of each row's cosine coefficients. The observation
// is the mean of h over the row's interval, which keeps it concave and keeps ties from growing
// spikes.
class LogisticDensityLikelihood final : public Likelihood {
 public:
  // If `pooled`, the rows all have the same h, and appear as one row.
  LogisticDensityLikelihood(const GridRows& rows, const Grid& grid, const FloatMatrix& cosines,
                            bool pooled);

  double Differentiate(Index first, View<float> f) const override;

  // The weighted mean, over the rows of `f`, of minus the Hessian.
  Matrix Coupling(const FloatMatrix& f) const;

 private:
  // Turns a row of h into probabilities, and returns the log of the normaliser.
  double Normalise(Index row, std::span<float> h) const;

  const GridRows& rows_;
  const FloatMatrix& cosines_;
  Eigen::RowVectorXf log_masses_;
  Eigen::RowVectorXd pooled_;  // the total weight on each knot
};

}  // namespace gpserve
