#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <set>

namespace gpserve::server {

// Limits the open connections. When all seats are taken, the connection that has gone longest
// without a whole request gives way, so idle or slow clients cannot keep others out.
class Seats {
 public:
  class Seat {
   public:
    // Destroy it before the socket is closed.
    Seat(Seats& seats, int socket);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    // A connection starts out waiting. While it is busy it keeps its seat.
    // False if it has none, because all were busy or it had to give way.
    bool SetBusy(bool busy);

   private:
    Seats& seats_;
    const int socket_;
    bool busy_ = false;
    std::chrono::steady_clock::time_point waiting_since_ = std::chrono::steady_clock::now();
  };

  explicit Seats(size_t count) : count_(count) {}

 private:
  const size_t count_;
  std::mutex mutex_;
  std::set<Seat*> taken_;
};

}  // namespace gpserve::server
