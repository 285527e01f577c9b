#pragma once

#include <vector>

#include "core/api/queries.h"
#include "core/predict/objective.h"

namespace gpserve {

// Chooses query.count different rows of `x`, which has at least that many. The query's automatic
// choices must be filled in.
std::vector<Suggestion> Acquire(const Objective& objective, Features x, const SuggestQuery& query);

}  // namespace gpserve
