#pragma once

#include <vector>

#include "core/text/dates.h"
#include "core/time/readings.h"

namespace gpserve {

// The days of the month or of the year on which the first function stands out from the days around,
// time after time: month ends, paydays and fixed holidays. The times are dates.
std::vector<CalendarDay> FindSpecialDays(const Readings& readings);

}  // namespace gpserve
