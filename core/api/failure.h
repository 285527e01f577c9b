#pragma once

#include <exception>
#include <utility>

#include "absl/status/status.h"

namespace gpserve {

// Unwinds from deep inside the mathematics: a cancelled fit, a damaged record, a factorisation that
// broke down. It never leaves core, because each public entry point runs inside Guarded.
class Failure : public std::exception {
 public:
  explicit Failure(absl::Status status) : status_(std::move(status)) {}
  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

}  // namespace gpserve
