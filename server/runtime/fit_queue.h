#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "core/fit/fit.h"
#include "server/base/budget.h"

namespace gpserve::server {

struct FitLimits {
  size_t running = 1;
  size_t waiting = 0;
  int threads = 1;          // for all running fits together
  size_t memory_bytes = 0;  // likewise
};

struct Progress {
  double fraction = 0;
  std::string stage = "waiting for other fits";

  bool operator==(const Progress&) const = default;
};

// Makes the calling thread, and those that it starts, give way to predictions.
void LowerPriority();

// Runs a few fits at a time, in order of arrival, on threads of low priority.
class FitQueue {
 public:
  using Job = std::function<absl::Status(const FitResources&)>;
  // Returning false cancels the job.
  using Watcher = std::function<bool(const Progress&)>;

  explicit FitQueue(const FitLimits& limits);

  // A fit holds one of these from before its table arrives until it ends.
  Budget& places() { return places_; }

  // Waits for a turn, then for the job. Meanwhile it calls `watcher` a hundred times a second, on
  // the calling thread, so that a slow client cannot hold up the job.
  absl::Status Run(const Job& job, const Watcher& watcher);

  size_t running() const;
  size_t waiting() const;

 private:
  absl::Status AwaitTurn(const Watcher& watcher);
  void EndTurn();

  const FitLimits limits_;
  Budget places_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<const Watcher*> line_;
  size_t running_ = 0;
};

}  // namespace gpserve::server
