#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "server/http/http_api.h"
#include "server/http/http_listener.h"
#include "server/rpc/listener.h"
#include "server/rpc/service.h"
#include "server/settings.h"

namespace gpserve::server {

// All the parts, joined. Its threads run until the process exits, so it must not be destroyed once
// Start has been called.
class Server {
 public:
  explicit Server(Settings settings);

  absl::Status Start();
  // Exit next.
  void Drain();

 private:
  void WatchGauges();
  absl::Status OpenPorts();
  void WarnOfExposure() const;
  void CheckStore();

  const Settings settings_;
  Certificates certificates_{settings_.tls};
  Store store_{settings_.store};
  Registry registry_{store_, settings_.models};
  FitQueue fits_{settings_.fits};
  Service service_{registry_, fits_, settings_.calls};
  Health health_;
  Metrics metrics_;
  Gates gates_{settings_.access, metrics_};
  Listener api_{service_.Routes(), health_, gates_};
  Listener probes_{{}, health_, gates_};
  std::optional<HttpApi> http_api_;
  std::optional<HttpListener> http_;
};

}  // namespace gpserve::server
