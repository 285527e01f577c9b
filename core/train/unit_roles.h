#pragma once

#include "core/train/preparation.h"

namespace gpserve {

// These take a set whose occasions have units.

// Marks the features that could name a unit, and those that were learned from its targets.
void AssignUnitRoles(const Table& table, Prepared& prepared);
// Whether the rows of a unit are alike in what their other features leave of the target.
bool UnitsMatter(const TrainingSet& set, Index classes);

}  // namespace gpserve
