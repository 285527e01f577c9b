#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/math/simd.h"

namespace gpserve {

// The threads, the clock and the progress of one fit.
class Job {
 public:
  // Returns false to cancel.
  using Listener = std::function<bool(double fraction, std::string_view stage)>;

  // A budget of 0 is no limit.
  explicit Job(int threads = 1, double budget_seconds = 0, Listener listener = {});
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // Has one thread, and cannot be cancelled: for work too small to need more.
  static Job& Inline();

  // While it lives, the job is doing `name`, with this share of what is left of the enclosing
  // stage: of the progress bar, and of the time budget.
  class Stage {
   public:
    Stage(Job& job, std::string_view name, double share);
    ~Stage();
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;

   private:
    Job& job_;
    std::string_view outer_name_;
    double outer_end_;
  };

  // Runs task(0) to task(count - 1) on all threads, with a checkpoint before each. A task that
  // calls For runs the inner tasks itself.
  void For(Index count, absl::FunctionRef<void(Index)> task);

  // Reports progress, and throws a Failure if the job was cancelled. Any thread may call it.
  void Checkpoint();

  int threads() const { return threads_; }
  double Seconds() const;

  // Whether this much more work would end within the current stage's part of the budget.
  bool CanAfford(double seconds);

  bool has_budget() const { return budget_seconds_ > 0; }

  // Whether CanAfford ever said no.
  bool was_cut_short() const { return cut_short_; }

 private:
  static constexpr double kReportSeconds = 0.02;

  void Report();
  void Serve();
  void RunTasks();

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const std::thread::id owner_ = std::this_thread::get_id();
  const int threads_;
  const double budget_seconds_;
  const Listener listener_;

  std::string_view stage_ = "fitting";
  double done_ = 0;  // the end of the last stage that finished
  double stage_end_ = 1;
  double fraction_ = 0;  // as last reported
  double reported_at_ = -kReportSeconds;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> cut_short_ = false;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable idle_;
  const absl::FunctionRef<void(Index)>* task_ = nullptr;
  Index count_ = 0;
  std::atomic<Index> next_ = 0;
  int busy_ = 0;
  bool closing_ = false;
  std::exception_ptr error_;
  std::vector<std::thread> workers_;
};

// Calls task(first, count) for consecutive blocks of rows, on all threads.
void ForBlocks(Job& job, Index rows, Index block, absl::FunctionRef<void(Index, Index)> task);

// The same for one side of a matrix product, which is split only if it is large.
void ForSlabs(Job& job, Index size, absl::FunctionRef<void(Index, Index)> task);

}  // namespace gpserve
