#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/distribution/numeric_target.h"
#include "core/models/latent_gp/latent_grid.h"
#include "core/predict/density_estimator.h"
#include "core/train/recipe.h"

namespace gpserve {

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
