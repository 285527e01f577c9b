#pragma once

#include <vector>

#include "core/math/matrix.h"

namespace gpserve {

// Noisy values of some functions of time, in any order. A row whose time is NaN says nothing.
struct Readings {
  Vector times;
  Matrix values;      // a column for each function
  Vector precisions;  // of one copy of each row, up to a factor that is learned
  Vector weights;     // how many copies each row stands for

  Readings WithRows(const std::vector<Index>& rows) const {
    return {times(rows), values(rows, Eigen::seqN(0, values.cols())), precisions(rows),
            weights(rows)};
  }
};

// Readings pooled by time, and put in order.
struct Timeline {
  // Beyond `most` distinct times, near ones are pooled. It counts time as `whole` does, if it is a
  // part of that.
  Timeline(const Readings& readings, Index most, const Timeline* whole = nullptr);

  Index size() const { return times.size(); }
  double length() const { return times[size() - 1]; }
  // The latest times, and a spread of earlier ones. It has no `of_row`.
  Timeline Thinned(Index most) const;

  double origin = 0;
  double step = 1;  // the usual gap
  Vector times;     // in steps from the origin
  Matrix values;
  Vector precisions;
  // Of the rows at each time: their weight, their squares about its values, and their log
  // precision.
  Vector weights;
  Vector scatter;
  Vector log_precisions;
  // The variance of a sudden change of level, just before each time. It is nearly always 0.
  Vector jumps;
  std::vector<Index> of_row;  // each reading's place, or -1
};

}  // namespace gpserve
