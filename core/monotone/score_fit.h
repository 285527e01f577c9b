#pragma once

#include <vector>

#include "core/monotone/constraints.h"
#include "core/monotone/monotone_score.h"
#include "core/monotone/spline_design.h"
#include "core/recipe/recipe.h"
#include "core/train/report.h"

namespace gpserve {

// With no classes, a score is the centre of targets of about unit spread. With two, it is their log
// odds.
struct FittedScore {
  // Adds it to the report of a model that was fitted around it, to the free features.
  void AddTo(const std::vector<Index>& free, Report& report) const;

  MonotoneScore score;
  Vector held_out = {};    // each row's score, from fits that have not seen it
  Vector shared = {};      // what each row's group and time add to that
  Vector log_scores = {};  // of the first rows' targets, by those two with the splines alone
  // Two sums of the basis that follow the directions: their weights, and each row's held-out
  // values.
  Matrix index_weights = {};
  Matrix indices = {};
  Vector relevance = {};  // as in a Report
};

// The most probable splines whose weights have the right signs. It is in spline_fit.cc.
FittedScore FitSplines(const TrainingSet& set, Index classes, SplineDesign design, Job& job);

// One or two layers of those, of the features that a score may use. If `boosted`, they are blended
// with trees.
FittedScore FitScore(const TrainingSet& set, Index classes, const Constraints& constraints,
                     bool boosted, FitContext context);

// Just the first layer of a number's score, for a quick look.
FittedScore FitOneLayer(const TrainingSet& set, const Constraints& constraints, Job& job);

// Warns of each monotone column whose held-out rows are plainly predicted better without its
// constraint.
void WarnOfContradictions(const Constraints& constraints, Job& job, Prepared& prepared);

}  // namespace gpserve
