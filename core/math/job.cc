#include "core/math/job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/api/blas.h"
#include "core/api/supervisor.h"

namespace gpserve {
namespace {

// A stage does not know how long it will take, so the bar nears its end at this pace.
constexpr double kCreepSeconds = 2;

thread_local const Job* job_of_task = nullptr;  // that this thread is running

}  // namespace

Job::Job(int threads, double budget_seconds, Listener listener)
    : threads_(threads), budget_seconds_(budget_seconds), listener_(std::move(listener)) {}

Job::~Job() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

Job& Job::Inline() {
  static Job job;
  return job;
}

Job::Stage::Stage(Job& job, std::string_view name, double share)
    : job_(job), outer_name_(std::exchange(job.stage_, name)), outer_end_(job.stage_end_) {
  job.stage_end_ = std::lerp(job.done_, outer_end_, share);
}

Job::Stage::~Stage() {
  job_.done_ = std::exchange(job_.stage_end_, outer_end_);
  job_.stage_ = outer_name_;
}

double Job::Seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

bool Job::CanAfford(double seconds) {
  if (budget_seconds_ == 0 || Seconds() + seconds <= budget_seconds_ * stage_end_) return true;
  cut_short_ = true;
  return false;
}

void Job::Report() {
  if (!listener_ || cancelled_) return;
  const double waited = Seconds() - reported_at_;
  if (waited < kReportSeconds) return;
  reported_at_ += waited;
  const double crept = std::lerp(fraction_, stage_end_, waited / (waited + kCreepSeconds));
  fraction_ = std::max({fraction_, done_, crept});
  cancelled_ = !listener_(fraction_, stage_);
}

void Job::Checkpoint() {
  Supervisor::Checkpoint();
  if (std::this_thread::get_id() == owner_) Report();
  if (cancelled_) throw Failure(absl::CancelledError("the fit was cancelled"));
}

void Job::For(Index count, absl::FunctionRef<void(Index)> task) {
  if (count < 2 || threads_ < 2 || job_of_task == this) {
    for (Index i = 0; i < count; ++i) {
      Checkpoint();
      task(i);
    }
    return;
  }
  while (std::ssize(workers_) + 1 < std::min<Index>(threads_, count)) {
    workers_.emplace_back([this] {
      if (const BlasTurn turn(std::try_to_lock); turn) Serve();
    });
  }
  std::unique_lock lock(mutex_);
  task_ = &task;
  count_ = count;
  next_ = 0;
  lock.unlock();
  wake_.notify_all();
  RunTasks();

  lock.lock();
  // Only this thread can hear of a cancel, so it keeps listening while the others finish.
  while (!idle_.wait_for(lock, std::chrono::duration<double>(kReportSeconds),
                         [this] { return busy_ == 0; })) {
    lock.unlock();
    Report();
    lock.lock();
  }
  task_ = nullptr;
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Job::RunTasks() {
  const Job* const outer = std::exchange(job_of_task, this);
  try {
    for (Index i = next_++; i < count_; i = next_++) {
      Checkpoint();
      (*task_)(i);
    }
  } catch (...) {
    next_ = count_;
    const std::scoped_lock lock(mutex_);
    error_ = std::current_exception();
  }
  job_of_task = outer;
}

void Job::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return closing_ || (task_ != nullptr && next_ < count_); });
    if (closing_) return;
    ++busy_;
    lock.unlock();
    RunTasks();
    lock.lock();
    if (--busy_ == 0) idle_.notify_one();
  }
}

void ForBlocks(Job& job, Index rows, Index block, absl::FunctionRef<void(Index, Index)> task) {
  job.For((rows + block - 1) / block,
          [&](Index i) { task(i * block, std::min(block, rows - (i * block))); });
}

void ForSlabs(Job& job, Index size, absl::FunctionRef<void(Index, Index)> task) {
  constexpr Index kSlab = 192;
  const Index slabs = std::max<Index>(size / kSlab / 2 * 2, 1);
  // The last slabs of a triangle cost most, so they go first.
  job.For(slabs, [&](Index i) {
    const Index first = size * (slabs - i - 1) / slabs;
    task(first, (size * (slabs - i) / slabs) - first);
  });
}

}  // namespace gpserve
