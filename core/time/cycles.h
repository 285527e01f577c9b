#pragma once

#include <vector>

#include "core/math/job.h"
#include "core/time/readings.h"

namespace gpserve {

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
