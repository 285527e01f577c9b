#pragma once

#include <memory>

#include "core/models/logistic_gp/logistic_gp_fit.h"

namespace gpserve {

// A first look at a numeric target, through trees and a rough regression base. It settles which
// features the rest of the fit selects.
class RegressionPart {
 public:
  // The trees learn the target under `warp`. The set and the target must outlive it.
  RegressionPart(const TrainingSet& set, const NumericTarget& target, const OutputWarp& warp,
                 FitContext context);

  const NarrowedSet& selected() const { return best_->selected; }
  FitContext context() const { return outer_.With(recipe_); }
  // Held out, of the rough base.
  const Vector& scores() const { return best_->scores; }

  // It has the trees if Finish pooled them, and its part was kept.
  SelectedFeatures selection(bool pooled) const {
    return {selected().features(), pooled ? trees_.served : Blend()};
  }

  // Finishes the base, and fits a logistic GP on it. It can be called once.
  FittedLogisticGp Finish();

 private:
  struct Candidate {
    NarrowedSet selected;
    std::unique_ptr<RegressionBaseFit> base = {};
    Vector scores = {};
  };

  const NumericTarget& target_;
  FitContext outer_;
  FittedBlend trees_;
  std::unique_ptr<Candidate> best_;
  Recipe recipe_;
};

}  // namespace gpserve
