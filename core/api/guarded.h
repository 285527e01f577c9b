#pragma once

#include <new>

#include "core/api/blas.h"
#include "core/api/failure.h"
#include "core/api/supervisor.h"

namespace gpserve {

// The way into core. Calls `body`, which returns a Status or a StatusOr, and turns a Failure into
// its result.
template <typename Body>
auto Guarded(const Body& body) -> decltype(body()) {
  try {
    const BlasTurn turn(Supervisor::Checkpoint);
    return body();
  } catch (const Failure& failure) {
    return failure.status();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  }
}

}  // namespace gpserve
