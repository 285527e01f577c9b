#pragma once

#include "core/prepare/preparation.h"

namespace gpserve {

// These take a set whose contexts have groups.

// Marks the features that could name a group, and those that were learned from its targets.
void AssignGroupRoles(const Table& table, Prepared& prepared);
// Whether the rows of a group are alike in what their other features leave of the target.
bool GroupsMatter(const TrainingSet& set, Index classes);

}  // namespace gpserve
