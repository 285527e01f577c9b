#include "server/http/seats.h"

#include <sys/socket.h>

#include <algorithm>
#include <utility>

namespace gpserve::server {

Seats::Seat::Seat(Seats& seats, int socket) : seats_(seats), socket_(socket) {
  const std::lock_guard lock(seats_.mutex_);
  seats_.taken_.insert(this);
  if (seats_.taken_.size() <= seats_.count_) return;
  const auto idlest = std::ranges::min_element(seats_.taken_, {}, [](const Seat* seat) {
    return std::pair(seat->busy_, seat->waiting_since_);
  });
  shutdown((*idlest)->socket_, SHUT_RDWR);  // This wakes its thread, which closes it.
  seats_.taken_.erase(idlest);
}

Seats::Seat::~Seat() {
  const std::lock_guard lock(seats_.mutex_);
  seats_.taken_.erase(this);
}

bool Seats::Seat::SetBusy(bool busy) {
  const std::lock_guard lock(seats_.mutex_);
  busy_ = busy;
  waiting_since_ = std::chrono::steady_clock::now();
  return seats_.taken_.contains(this);
}

}  // namespace gpserve::server
