#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/rpc/access.h"
#include "server/rpc/address.h"
#include "server/rpc/call.h"
#include "server/rpc/metrics.h"

namespace gpserve::server {

// PEM text. Without a certificate the port is plain; with a client CA it demands mutual TLS.
struct Tls {
  std::string certificate = {};
  std::string key = {};
  std::string client_ca = {};
};

struct ListenerOptions {
  Address address;
  Tls tls = {};
  Access access = {};
  size_t message_bytes = 0;  // the largest request
  size_t buffer_bytes = 0;   // for all that gRPC has received and not yet handed over
  std::chrono::milliseconds connection_age = {};  // 0 is no limit
};

// A gRPC port that serves some routes, and reflection. Every call passes the same gate: access,
// admission, the handler, metrics. This is the only part of the server that includes gRPC.
class Listener {
 public:
  static absl::StatusOr<std::unique_ptr<Listener>> Start(const ListenerOptions& options,
                                                         const std::vector<Route>& routes,
                                                         Metrics& metrics);
  virtual ~Listener() = default;

  // With the port that was chosen.
  virtual Address address() const = 0;

  // Waits for the calls that are in progress now, and says whether they ended in time. It keeps
  // serving, so exit next. gRPC's own Shutdown would answer the calls that are on their way with
  // CANCELLED, which nobody retries; a closed connection is UNAVAILABLE, which everybody does.
  virtual bool Drain(std::chrono::milliseconds patience) = 0;
};

}  // namespace gpserve::server
