#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/base/log.h"
#include "server/flags.h"
#include "server/http/http_listener.h"
#include "server/http/page_policy.h"
#include "server/machine.h"
#include "server/rpc/listener.h"
#include "server/rpc/service.h"

namespace gpserve::server {

// The flags, checked, with the tokens read and every automatic value worked out.
struct Settings {
  std::string store;
  Access access;
  TlsParts tls;  // paths
  ListenerOptions listener;
  std::optional<HttpOptions> http;
  PagePolicy pages;
  std::optional<Address> health_address;
  std::optional<Address> metrics_address;

  Machine machine;
  CacheSize models;
  FitLimits fits;
  CallLimits calls;

  std::chrono::milliseconds drain_delay;
  std::chrono::milliseconds drain_timeout;
  Level log_level;
  bool log_json;
};

// `connections` is the most that all ports can hold together.
absl::StatusOr<Settings> MakeSettings(const Flags& flags, size_t connections);

}  // namespace gpserve::server
