#pragma once

#include <chrono>
#include <deque>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/rpc/access.h"
#include "server/rpc/backlog.h"
#include "server/rpc/call.h"
#include "server/rpc/metrics.h"

namespace gpserve::server {

// The way into one route. Every call on every port passes one: access, admission, its work, metrics
// and the log.
class Gate {
 public:
  Gate(Route route, const Access& access, Backlog& backlog, Metrics& metrics);

  const Route& route() const { return route_; }

  // `authorization` is the call's header of that name. `work` runs only if the call is let in.
  absl::Status Pass(Call& call, std::string_view authorization,
                    absl::FunctionRef<absl::Status()> work) const;

 private:
  absl::Status Admit(std::string_view authorization, absl::FunctionRef<absl::Status()> work) const;
  void LogFailure(const absl::Status& status) const;

  Route route_;
  const Access& access_;
  Backlog& backlog_;
  Metrics::CallRecorder record_;
};

// All the gates of a server.
class Gates {
 public:
  Gates(Access access, Metrics& metrics) : access_(std::move(access)), metrics_(metrics) {}

  const Gate& Add(Route route) {
    return gates_.emplace_back(std::move(route), access_, backlog_, metrics_);
  }

  // Waits for the calls that are in progress now, and says whether they ended in time. The ports
  // keep serving, so exit next. gRPC's own Shutdown would answer the calls that are on their way
  // with CANCELLED, which nobody retries; a closed connection is UNAVAILABLE, which everybody does.
  bool Drain(std::chrono::milliseconds patience) { return backlog_.Await(patience); }

 private:
  Access access_;
  Metrics& metrics_;
  Backlog backlog_;
  std::deque<Gate> gates_;
};

}  // namespace gpserve::server
