#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace gpserve::server {

// Counts the calls that a drain has to wait for: those that began before it did.
class Backlog {
 public:
  class Entry {
   public:
    explicit Entry(Backlog& backlog) : backlog_(backlog.closed_ ? nullptr : &backlog) {
      if (backlog_ != nullptr) ++backlog_->calls_;
    }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() {
      if (backlog_ != nullptr) --backlog_->calls_;
    }

   private:
    Backlog* backlog_;
  };

  // False if they did not end in time.
  bool Await(std::chrono::milliseconds patience) {
    // A reply leaves only after its handler has returned.
    constexpr std::chrono::milliseconds kTimeToSend(250);
    const auto deadline = std::chrono::steady_clock::now() + patience;
    closed_ = true;
    while (calls_ > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    const bool ended = calls_ == 0;
    std::this_thread::sleep_for(kTimeToSend);
    return ended;
  }

 private:
  std::atomic<bool> closed_ = false;
  std::atomic<int> calls_ = 0;
};

}  // namespace gpserve::server
