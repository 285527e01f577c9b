#pragma once

#include <atomic>
#include <vector>

#include "grpc/health/v1/health.pb.h"
#include "server/rpc/call.h"

namespace gpserve::server {

// The handlers of grpc.health.v1.Health. gRPC's own use its callback API, which stalls after
// idling.
class Health {
 public:
  std::vector<Route> Routes();

  void SetServing(bool serving) { serving_ = serving; }

 private:
  static constexpr size_t kMostCalls = 256;
  static constexpr size_t kMostBytes = 1 << 20;

  absl::Status Check(Call& call, grpc::health::v1::HealthCheckRequest& request,
                     grpc::health::v1::HealthCheckResponse& reply);
  absl::Status Watch(Call& call);

  std::atomic<bool> serving_ = false;
  Lane checks_{{kMostCalls, "health checks"}, {kMostBytes, "bytes"}};
  Lane watches_{{kMostCalls, "health watches"}, {kMostBytes, "bytes"}};
};

}  // namespace gpserve::server
