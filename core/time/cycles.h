#pragma once

#include <array>
#include <vector>

#include "core/math/job.h"
#include "core/time/readings.h"

namespace gpserve {

// The periods of a date, in days.
inline constexpr std::array kCalendar = {1.0, 7.0, 365.2425};

// What is known of a column before its values are looked at.
struct Clock {
  bool is_date = false;  // in days
  bool is_time = false;  // if not, it is some measurement, and only a strong cycle counts
  std::vector<double> periods = {};
};

struct Seasonality {
  std::vector<double> periods;  // the clock's, and then those that were found
  double evidence = 0;          // of a series with them, in nats
};

// Adds each cycle that the evidence supports: the calendar's, and the peaks of the spectrum.
Seasonality FindSeasonality(const Readings& readings, const Clock& clock, Job& job);

}  // namespace gpserve
