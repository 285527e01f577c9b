#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "core/text/dates.h"
#include "core/text/spelling.h"
#include "files/cells.h"

// Values that are typed on the command line.
namespace gpserve::client {

// The ends of FROM:TO, in any order: two numbers, or two ISO 8601 dates or times of day, which
// become days since 1970. Without a zone they are UTC.
std::optional<std::pair<double, double>> ParseEnds(std::string_view text);

}  // namespace gpserve::client
