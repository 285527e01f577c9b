#pragma once

#include "core/data/record.h"

namespace gpserve {

// Whether it is the record of a model of format 1 or 2.
bool NeedsMigration(const Record& record);

// Such a record as one of today's, which gives the same answers.
Record Migrated(const Record& record);

}  // namespace gpserve
