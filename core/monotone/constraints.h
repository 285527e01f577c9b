#pragma once

#include <vector>

#include "core/prepare/preparation.h"

namespace gpserve {

// What the option `monotone` asks of each feature. A monotone column's value has a direction, and
// the flag of its blanks is free. Its other features, which rise and fall with it, go unused.
struct Constraints {
  // Checks the options against the table. It also changes how the table's monotone columns will be
  // read, wherever that could turn an effect. If nothing is bound, an ordinary model will do.
  static Constraints Impose(Prepared& prepared);

  // Those of the opposite outcome.
  Constraints Reversed() const;

  std::vector<int> directions;  // of each feature: 1 for up, -1 for down, and else 0
  std::vector<Index> free;      // the features that any model may use
  std::vector<Index> bound;     // all the others
  Index label = 0;              // of the class whose probability follows the directions
};

}  // namespace gpserve
