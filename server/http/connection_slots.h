#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <set>

namespace gpserve::server {

// Limits the open connections. When all slots are taken, the connection that has gone longest
// without a whole request is closed, so idle or slow clients cannot keep others out.
class ConnectionSlots {
 public:
  class Slot {
   public:
    // Destroy it before the socket is closed.
    Slot(ConnectionSlots& slots, int socket);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    // A connection starts out waiting. While it is busy it keeps its slot. False if it has none,
    // because all were busy or it was closed to make room.
    bool SetBusy(bool busy);

   private:
    ConnectionSlots& slots_;
    const int socket_;
    bool busy_ = false;
    std::chrono::steady_clock::time_point waiting_since_ = std::chrono::steady_clock::now();
  };

  explicit ConnectionSlots(size_t count) : count_(count) {}

 private:
  const size_t count_;
  std::mutex mutex_;
  std::set<Slot*> taken_;
};

}  // namespace gpserve::server
