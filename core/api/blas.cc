#include "core/api/blas.h"

#include <cblas.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <condition_variable>

namespace gpserve {
namespace {

// The most threads that this build of OpenBLAS can have, or 1 if it has none of its own.
int MostBlasThreads() {
  constexpr std::string_view kKey = "MAX_THREADS=";
  std::string_view config = openblas_get_config();
  int most = 1;
  if (const size_t at = config.find(kKey); at != std::string_view::npos) {
    config.remove_prefix(at + kKey.size());
    std::from_chars(config.data(), config.data() + config.size(), most);
  }
  return most;
}

class Turns {
 public:
  void Take(absl::FunctionRef<void()> check) {
    constexpr std::chrono::milliseconds kCheckPeriod(10);
    std::unique_lock lock(mutex_);
    while (!freed_.wait_for(lock, kCheckPeriod, [this] { return held_ < BlasTurn::Count(); })) {
      lock.unlock();
      check();
      lock.lock();
    }
    Hold();
  }

  bool TakeSpare() {
    const std::scoped_lock lock(mutex_);
    if (held_ >= BlasTurn::Count() * 3 / 4) return false;
    Hold();
    return true;
  }

  void Return() {
    const std::scoped_lock lock(mutex_);
    if (--held_ == 0 && host_threads_ > 1) openblas_set_num_threads(host_threads_);
    freed_.notify_one();
  }

 private:
  void Hold() {
    if (held_++ > 0) return;
    host_threads_ = openblas_get_num_threads();
    if (host_threads_ > 1) openblas_set_num_threads(1);
  }

  std::mutex mutex_;
  std::condition_variable freed_;
  int held_ = 0;
  int host_threads_ = 1;
};

// Never destroyed, because a process may exit while some of its threads are in core.
Turns& AllTurns() {
  static Turns& turns = *new Turns;
  return turns;
}

thread_local int turns_of_this_thread = 0;

}  // namespace

BlasTurn::BlasTurn(absl::FunctionRef<void()> check) {
  if (turns_of_this_thread == 0) AllTurns().Take(check);
  ++turns_of_this_thread;
}

BlasTurn::BlasTurn(std::try_to_lock_t /*spare*/)
    : held_(turns_of_this_thread > 0 || AllTurns().TakeSpare()) {
  if (held_) ++turns_of_this_thread;
}

BlasTurn::~BlasTurn() {
  if (held_ && --turns_of_this_thread == 0) AllTurns().Return();
}

int BlasTurn::Count() {
  // OpenBLAS has two buffers for each thread that it could have, and at least 50. Each thread that
  // it does have keeps one, even when idle.
  static const int count = [] {
    const int most = MostBlasThreads();
    return std::max(50, 2 * most) - std::min(most, openblas_get_num_procs());
  }();
  return count;
}

std::string_view BetterBlasKernels() {
#if defined(__x86_64__)
  if (std::string_view(openblas_get_corename()) == "Prescott" &&
      __builtin_cpu_supports("avx2") != 0) {
    return __builtin_cpu_supports("avx512vl") != 0 ? "SkylakeX" : "Haswell";
  }
#endif
  return {};
}

}  // namespace gpserve
