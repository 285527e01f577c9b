#pragma once

#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "core/distribution/numeric_target.h"
#include "core/predict/density_estimator.h"
#include "core/recipe/recipe.h"

namespace gpserve {

// The equally likely values of the latent variable u. At them, mu(u, x) is `centres` plus
// coefficients(x) times `shapes`.
struct LatentGrid {
  // The base has this location and scale.
  static LatentGrid Of(Base base, double location, double scale, Index cells);

  Index cells() const { return centres.size(); }

  Eigen::RowVectorXf centres;  // the base's quantiles
  // Orthogonal, with a mean square of 1: a constant, which moves the base, its own quantiles, which
  // widen it, and then ever faster cosines.
  FloatMatrix shapes;
};

// This share of the rows are strays, which owe nothing to mu. So a gross outlier cannot inflate the
// noise, and no value has density zero.
inline constexpr double kStrayShare = 1e-4;

// The density that strays add at a standardised y: a Student-t with two degrees of freedom.
inline double StrayDensity(double y) {
  const double square = 1 + (y * y);
  return kStrayShare / (2 * square * std::sqrt(square));
}

// y ~ N(mu(u, x), noise) with u uniform: a mixture of normals, over a grid of u and some equally
// likely draws from the posterior.
class LatentGp final : public CurveEstimator {
 public:
  static constexpr const char* kName = "latent";

  struct Member {
    // Of the grid's shapes. Its variance is what the basis misses.
    std::shared_ptr<const Predictor> coefficients;
    double noise = 1;  // a variance
    // The noise covers what the basis misses among the data. Any excess, times the gain, adds to
    // it.
    double usual_missed = 0;
    double gain = 1;

    Record Save() const {
      return RecordOf("coefficients", coefficients, "noise", noise, "usual_missed", usual_missed,
                      "gain", gain);
    }
  };

  LatentGp(LatentGrid grid, std::vector<Member> members)
      : grid_(std::move(grid)), members_(std::move(members)) {}
  LatentGp(RecordReader saved, Index dimensions);

  Record Save() const override;

 private:
  std::vector<Curve> Curves(Features x, Support support) const override;
  std::vector<Curve> CurveDraws(Features row, Index count, Support support) const override;

  // For each row, the means that each member gives the cells, and their variance.
  struct Mixture {
    FloatMatrix means;
    Vector variances;
  };
  std::vector<Mixture> Mixtures(Features x) const;

  LatentGrid grid_;
  std::vector<Member> members_;
};

FittedEstimator FitLatentGp(const TrainingSet& set, const NumericTarget& target,
                            FitContext context);

}  // namespace gpserve
