#include "server/http/connection_slots.h"

#include <sys/socket.h>

#include <algorithm>
#include <utility>

namespace gpserve::server {

ConnectionSlots::Slot::Slot(ConnectionSlots& slots, int socket) : slots_(slots), socket_(socket) {
  const std::lock_guard lock(slots_.mutex_);
  slots_.taken_.insert(this);
  if (slots_.taken_.size() <= slots_.count_) return;
  const auto idlest = std::ranges::min_element(slots_.taken_, {}, [](const Slot* slot) {
    return std::pair(slot->busy_, slot->waiting_since_);
  });
  shutdown((*idlest)->socket_, SHUT_RDWR);  // This wakes its thread, which closes it.
  slots_.taken_.erase(idlest);
}

ConnectionSlots::Slot::~Slot() {
  const std::lock_guard lock(slots_.mutex_);
  slots_.taken_.erase(this);
}

bool ConnectionSlots::Slot::SetBusy(bool busy) {
  const std::lock_guard lock(slots_.mutex_);
  busy_ = busy;
  waiting_since_ = std::chrono::steady_clock::now();
  return slots_.taken_.contains(this);
}

}  // namespace gpserve::server
