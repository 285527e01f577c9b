#pragma once

#include <optional>
#include <string>

#include "client/bench/load.h"
#include "client/commands/commands.h"

namespace gpserve::client {

struct BenchOptions {
  Load load;
  size_t batch = 1;  // rows in a request
  bool health = false;
  std::string http;  // the address to load instead of gRPC's
  std::optional<double> max_p99_us;
};

void Bench(const Common& common, const Question& question, const BenchOptions& options);

}  // namespace gpserve::client
