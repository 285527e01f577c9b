#pragma once

#include <exception>
#include <new>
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

// Calls `body`, which returns a Status or a StatusOr, and turns a Failure into its result.
template <typename Body>
auto Guarded(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const Failure& failure) {
    return failure.status();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  }
}

}  // namespace gpserve
