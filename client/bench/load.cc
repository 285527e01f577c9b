#include "client/bench/load.h"

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

namespace gpserve::client {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Microseconds = std::chrono::duration<double, std::micro>;
using Time = std::chrono::time_point<Clock, Seconds>;

constexpr double kLongestWarmUpSeconds = 1;
constexpr double kCallTimeoutSeconds = 10;

// A server that falls behind the rate gets this long to catch up. The rest count as errors.
constexpr Seconds kCatchUp(5);

// One phase of a run, shared by its threads.
class Phase {
 public:
  explicit Phase(const Load& load) : load_(load), end_(start_ + Seconds(load.seconds)) {}

  Measurement Run(const std::vector<Requester>& connections) {
    std::vector<std::future<Measurement>> parts;
    parts.reserve(connections.size());
    for (const Requester& connection : connections) {
      parts.push_back(std::async(std::launch::async, [&] { return Drive(connection); }));
    }
    Measurement total;
    for (std::future<Measurement>& future : parts) {
      const Measurement part = future.get();
      total.latencies.Merge(part.latencies);
      for (const auto& [code, count] : part.errors) total.errors[code] += count;
      total.rows += part.rows;
    }
    total.seconds = Seconds(std::max<Time>(Clock::now(), end_) - start_).count();
    return total;
  }

 private:
  Measurement Drive(const Requester& request) {
    prctl(PR_SET_TIMERSLACK, 1);  // The default of 50 us would count as latency.
    Measurement measured;
    while (true) {
      const size_t index = next_index_++;
      const Time due = load_.rate > 0 ? start_ + Seconds(index / load_.rate) : Time(Clock::now());
      if (due >= end_) return measured;
      std::this_thread::sleep_until(due);
      try {
        if (Clock::now() < end_ + kCatchUp) {
          measured.rows += request(index);
        } else {
          ++measured.errors["NEVER_SENT"];
        }
      } catch (const CallFailure& failure) {
        ++measured.errors[failure.code];
      }
      measured.latencies.Add(Microseconds(Clock::now() - due).count());
    }
  }

  const Load load_;
  const Time start_ = Clock::now();
  const Time end_;
  std::atomic<size_t> next_index_ = 0;
};

}  // namespace

Measurement Measure(const Endpoint& endpoint, const Load& load, const Dialer& dial) {
  Endpoint strict = endpoint;
  strict.retry = false;  // A retry would hide an error.
  if (strict.timeout_seconds == 0) strict.timeout_seconds = kCallTimeoutSeconds;

  // A first request opens each connection, and ends the run early if it could never work.
  std::vector<Requester> connections;
  for (size_t i = 0; i < load.concurrency; ++i) connections.emplace_back(dial(strict))(0);

  Load warm_up = load;
  warm_up.seconds = std::min(load.seconds / 5, kLongestWarmUpSeconds);
  Phase(warm_up).Run(connections);
  return Phase(load).Run(connections);
}

}  // namespace gpserve::client
