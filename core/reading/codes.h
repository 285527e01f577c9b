#pragma once

#include <optional>
#include <string>

#include "core/reading/parsing.h"

namespace gpserve {

// If a column that reads as numbers holds names of things instead, why, as a note for the summary.
std::optional<std::string> WhyCategories(const Column& column, const Attempt& numbers);

}  // namespace gpserve
