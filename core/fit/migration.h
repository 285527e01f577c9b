#pragma once

#include <optional>

#include "core/data/record.h"

namespace gpserve {

// The record of a model of format 1 or 2, as one of today's that gives the same answers. Returns
// nothing if it is today's already.
std::optional<Record> Migrated(const Record& record);

}  // namespace gpserve
