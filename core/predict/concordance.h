#pragma once

#include <optional>
#include <vector>

namespace gpserve {

struct RankedDuration {
  double duration = 0;
  bool censored = false;
  double predicted = 0;
  double count = 1;
};

// Harrell's C. A pair's order is known if the shorter duration is not censored; of two equal ones,
// a censored one is the longer. A tie in the predictions counts as half. Without any such pair
// there is no answer.
std::optional<double> Concordance(std::vector<RankedDuration> rows);

}  // namespace gpserve
