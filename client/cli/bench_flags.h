#pragma once

#include "CLI/CLI.hpp"
#include "client/commands/bench.h"

namespace gpserve::client {

// The flags that shape the load of `gpserve bench`.
void AddBenchFlags(CLI::App& command, BenchOptions& bench);

}  // namespace gpserve::client
