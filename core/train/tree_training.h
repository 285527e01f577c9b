#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/blend/blend.h"
#include "core/recipe/recipe.h"
#include "core/train/trainer.h"
#include "core/trees/boosting.h"

namespace gpserve {

// The trees that the recipe asks for, if any. The arguments are those of Boost.
Boosted GrowTrees(const TrainingSet& set, const Vector& targets, Index classes, FitContext context);

// Trees, and any projected GP that has joined them.
struct FittedBlend {
  // It starts as the trees alone.
  static FittedBlend Grow(const TrainingSet& set, Vector targets, Index classes,
                          FitContext context);

  // The share of a constant's loss that it leaves on held-out rows.
  double Unexplained(const TrainingSet& set) const;

  Vector targets;
  Index classes = 0;
  Blend served;
  Matrix held_out;  // these two are as in Boosted
  Vector gains;
};

// The features in which the trees found nearly all their gain, and those that forward selection
// finds, which also looks at a number's spread. It is empty if they are not few, or if a GP has
// rows enough to find them itself.
std::vector<Index> FewFeatures(const TrainingSet& set, Index classes, const FittedBlend& trees,
                               const Recipe& recipe);

// A set with only some of its features, or with all if none are named. The whole must outlive it.
class NarrowedSet {
 public:
  NarrowedSet(const TrainingSet& whole, std::vector<Index> features)
      : whole_(whole), features_(std::move(features)) {
    if (!features_.empty()) narrow_ = whole.WithFeatures(features_);
  }

  const TrainingSet& whole() const { return whole_; }
  const TrainingSet& set() const { return narrow_ ? *narrow_ : whole_; }
  const std::vector<Index>& features() const { return features_; }
  // Makes a report on this set one on the whole.
  void Widen(Report& report) const;

 private:
  const TrainingSet& whole_;
  std::vector<Index> features_;
  std::optional<TrainingSet> narrow_;
};

// Adds a blend that has this share of the weight.
void ReportTrees(const FittedBlend& trees, double share, const Recipe& recipe, Report& report);

}  // namespace gpserve
