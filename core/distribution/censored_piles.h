#pragma once

#include <vector>

#include "core/data/training_set.h"

namespace gpserve {

struct MassLabels {
  Eigen::VectorXi labels;  // the index of each row's mass, or the number of masses for the rest
  Vector log_chances;      // with which each was given that
};

// A censored row may yet end in any mass above it. It is dealt to those, or to the rest, in the
// shares that Kaplan and Meier's estimate gives.
MassLabels AssignToMasses(const TrainingSet& set, const std::vector<double>& masses);

}  // namespace gpserve
