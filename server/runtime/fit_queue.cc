#include "server/runtime/fit_queue.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/data/errors.h"

namespace gpserve::server {
namespace {

constexpr std::chrono::milliseconds kWatchPeriod(10);

// What a job and its watcher tell each other.
class Mailbox {
 public:
  bool Post(double fraction, std::string_view stage) {
    const std::lock_guard lock(mutex_);
    progress_.fraction = std::max(progress_.fraction, fraction);
    progress_.stage = stage;
    return !cancelled_;
  }

  Progress Latest() const {
    const std::lock_guard lock(mutex_);
    return progress_;
  }

  void Cancel() { cancelled_ = true; }

 private:
  mutable std::mutex mutex_;
  Progress progress_ = {.stage = "starting"};
  std::atomic<bool> cancelled_ = false;
};

}  // namespace

void LowerPriority() {
  // On Linux each thread has its own nice value. Ten more leaves a fit a tenth of a busy core: it
  // yields at once to a prediction, yet still ends under full load.
  const auto thread = static_cast<id_t>(gettid());
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + 10);
}

FitQueue::FitQueue(const FitLimits& limits)
    : limits_(limits),
      places_(limits.running + limits.waiting, "fits running or waiting (--max-waiting-fits)") {}

absl::Status FitQueue::Run(const Job& job, const Watcher& watcher) {
  GPSERVE_RETURN_IF_ERROR(AwaitTurn(watcher));
  absl::Cleanup end_turn = [this] { EndTurn(); };
  Mailbox mailbox;
  const FitResources resources{
      .threads = std::max(1, limits_.threads / static_cast<int>(limits_.running)),
      .memory_bytes = limits_.memory_bytes / limits_.running,
      .progress = std::bind_front(&Mailbox::Post, &mailbox)};
  // A new thread each time, because a lowered priority cannot be raised again.
  std::future<absl::Status> outcome =
      std::async(std::launch::async, [&, turn = std::move(end_turn)]() mutable {
        const auto ends_with_the_job = std::move(turn);
        LowerPriority();
        return job(resources);
      });
  while (outcome.wait_for(kWatchPeriod) != std::future_status::ready) {
    if (!watcher(mailbox.Latest())) mailbox.Cancel();
  }
  return outcome.get();
}

size_t FitQueue::running() const {
  const std::lock_guard lock(mutex_);
  return running_;
}

size_t FitQueue::waiting() const {
  const std::lock_guard lock(mutex_);
  return line_.size();
}

absl::Status FitQueue::AwaitTurn(const Watcher& watcher) {
  std::unique_lock lock(mutex_);
  const auto place = line_.insert(line_.end(), &watcher);
  const absl::Cleanup leave_line = [&] {
    if (!lock.owns_lock()) lock.lock();
    line_.erase(place);
    changed_.notify_all();
  };
  const auto is_next = [&] { return place == line_.begin() && running_ < limits_.running; };
  while (true) {
    lock.unlock();
    if (!watcher(Progress())) return absl::CancelledError("the fit was cancelled before it began");
    lock.lock();
    if (changed_.wait_for(lock, kWatchPeriod, is_next)) break;
  }
  ++running_;
  return absl::OkStatus();
}

void FitQueue::EndTurn() {
  const std::lock_guard lock(mutex_);
  --running_;
  changed_.notify_all();
}

}  // namespace gpserve::server
