#pragma once

#include <optional>

#include "client/bench/load.h"
#include "client/commands/commands.h"

namespace gpserve::client {

struct BenchOptions {
  Load load;
  size_t batch = 1;  // rows in a request
  bool health = false;
  std::optional<double> max_p99_us;
};

void Bench(const Common& common, const Question& question, const BenchOptions& options);

}  // namespace gpserve::client
