#pragma once

#include <optional>
#include <vector>

#include "core/recipe/recipe.h"
#include "core/train/trainer.h"
#include "core/trees/boosting.h"

namespace gpserve {

// The trees that the recipe asks for, if any. The arguments are those of Boost.
Boosted GrowTrees(const TrainingSet& set, const Vector& targets, Index classes, FitContext context);

// The features in which the trees found nearly all their gain, and those that forward selection
// finds, which also looks at a number's spread. It is empty if they are not few, or if a GP has
// rows enough to find them itself.
std::vector<Index> FewFeatures(const TrainingSet& set, Index classes, const Boosted& trees,
                               const Recipe& recipe);

// A set with only some of its features, or with all if none are named. The whole must outlive it.
class NarrowedSet {
 public:
  NarrowedSet(const TrainingSet& whole, std::vector<Index> features)
      : whole_(whole), features_(std::move(features)) {
    if (!features_.empty()) narrow_ = whole.WithFeatures(features_);
  }

  const TrainingSet& set() const { return narrow_ ? *narrow_ : whole_; }
  const std::vector<Index>& features() const { return features_; }
  // Makes a report on this set one on the whole.
  void Widen(Report& report) const;

 private:
  const TrainingSet& whole_;
  std::vector<Index> features_;
  std::optional<TrainingSet> narrow_;
};

// Adds trees that have this share of the weight.
void ReportTrees(const Boosted& trees, double share, const Recipe& recipe, Report& report);

}  // namespace gpserve
