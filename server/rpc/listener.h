#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/rpc/address.h"
#include "server/rpc/certificates.h"
#include "server/rpc/gate.h"
#include "server/rpc/health.h"

namespace gpserve::server {

struct ListenerOptions {
  Address address;
  size_t message_bytes = 0;  // the largest request
  size_t buffer_bytes = 0;   // for all that gRPC has received and not yet handed over
  std::chrono::milliseconds connection_age = {};  // 0 is no limit
};

// A gRPC port that serves some routes, health and reflection. Once started it serves until the
// process exits, and must not be destroyed: Gates::Drain says why.
class Listener {
 public:
  Listener(const std::vector<Route>& routes, Health& health, Gates& gates);
  ~Listener();

  // Returns the address, with the port that was chosen.
  absl::StatusOr<Address> Start(const ListenerOptions& options, const Certificates& certificates);

 private:
  class Port;
  std::unique_ptr<Port> port_;
};

}  // namespace gpserve::server
