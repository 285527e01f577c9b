#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "server/http/exchange.h"
#include "server/rpc/address.h"
#include "server/rpc/certificates.h"

namespace gpserve::server {

struct HttpOptions {
  Address address;
  size_t body_bytes = 0;  // the largest
  size_t connections = 0;
  std::chrono::milliseconds connection_age = {};  // 0 is no limit
  std::chrono::milliseconds longest_idle = {};
};

// It must respond.
using HttpHandler = std::function<void(Exchange&)>;

// An HTTP/1.1 port, with a thread for each connection. Once started it serves until the process
// exits, and must not be destroyed.
class HttpListener {
 public:
  HttpListener(const HttpOptions& options, const Certificates& certificates, HttpHandler handler);
  ~HttpListener();

  // Returns the address, with the port that was chosen.
  absl::StatusOr<Address> Start();

 private:
  class Port;
  std::unique_ptr<Port> port_;
};

}  // namespace gpserve::server
