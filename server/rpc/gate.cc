#include "server/rpc/gate.h"

#include <exception>
#include <new>

#include "server/base/failure.h"
#include "server/base/log.h"

namespace gpserve::server {

Gate::Gate(Route route, const Access& access, Backlog& backlog, Metrics& metrics)
    : route_(std::move(route)),
      access_(access),
      backlog_(backlog),
      record_(metrics.RecorderFor(route_.method)) {}

absl::Status Gate::Pass(Call& call, std::string_view authorization,
                        absl::FunctionRef<absl::Status()> work) const {
  const auto start = std::chrono::steady_clock::now();
  call.may_see_cells_ = access_.MayWrite(authorization);
  absl::Status status = Admit(authorization, work);
  record_(status.code(), std::chrono::steady_clock::now() - start);
  if (!status.ok()) LogFailure(status);
  return status;
}

absl::Status Gate::Admit(std::string_view authorization,
                         absl::FunctionRef<absl::Status()> work) const try {
  GPSERVE_RETURN_IF_ERROR(access_.Check(route_.right, authorization));
  Lease place(route_.lane.calls);
  GPSERVE_RETURN_IF_ERROR(place.Grow(1));
  const Backlog::Entry entry(backlog_);
  return work();
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("the server ran out of memory; ask for less at a time");
} catch (const std::exception& error) {
  return absl::InternalError(error.what());
}

// Only the store's messages are logged, because any other may quote a cell.
void Gate::LogFailure(const absl::Status& status) const {
  if (HasReason(status, Reason::kStoreFull) || HasReason(status, Reason::kStoreFailed)) {
    Log(Level::kError, "store_failed", {{"method", route_.method}, {"error", status}});
    return;
  }
  const bool was_admitted_change =
      route_.right == Right::kChange && !absl::IsUnauthenticated(status);
  const Level ordinary = was_admitted_change ? Level::kInfo : Level::kDebug;
  Log(absl::IsInternal(status) ? Level::kError : ordinary, "call_failed",
      {{"method", route_.method}, {"reason", ReasonOf(status)}});
}

}  // namespace gpserve::server
