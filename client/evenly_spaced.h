#pragma once

#include <vector>

namespace gpserve::client {

inline std::vector<double> EvenlySpaced(double from, double to, size_t count) {
  std::vector<double> values(count, from);
  for (size_t i = 1; i < count; ++i) values[i] = from + ((to - from) * i / (count - 1));
  return values;
}

}  // namespace gpserve::client
