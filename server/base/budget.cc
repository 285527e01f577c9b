#include "server/base/budget.h"

#include "absl/strings/str_format.h"
#include "server/base/failure.h"

namespace gpserve::server {

absl::Status Lease::Grow(size_t amount) {
  if (amount > budget_.limit_ - held_) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "this call needs more than the server's limit of %d %s; ask for less at a time",
        budget_.limit_, budget_.unit_));
  }
  size_t used = budget_.used_;
  do {
    if (amount > budget_.limit_ - used) {
      return Failure(Reason::kOverloaded,
                     absl::StrFormat("the server is at its limit of %d %s; try again shortly",
                                     budget_.limit_, budget_.unit_));
    }
  } while (!budget_.used_.compare_exchange_weak(used, used + amount));
  held_ += amount;
  return absl::OkStatus();
}

}  // namespace gpserve::server
