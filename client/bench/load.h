#pragma once

#include <functional>
#include <map>
#include <string>

#include "client/bench/histogram.h"
#include "client/rpc/connection.h"

namespace gpserve::client {

struct Load {
  double seconds = 5;
  size_t concurrency = 4;  // threads, each with a connection of its own
  double rate = 0;         // requests a second in total; 0 sends each as the one before returns
};

struct Measurement {
  Histogram latencies;  // of every request, failed or not
  std::map<std::string, size_t> errors;
  size_t rows = 0;  // in requests that succeeded
  double seconds = 0;
};

// Makes request number `index`, and returns its number of rows.
using Requester = std::function<size_t(size_t index)>;
// Gives a requester with a connection of its own.
using Dialer = std::function<Requester(const Endpoint& endpoint)>;

// Warms up, then applies the load. With a rate, latency counts from the time when a request was
// due, so a stall shows in every request that it delayed.
Measurement Measure(const Endpoint& endpoint, const Load& load, const Dialer& dial);

}  // namespace gpserve::client
