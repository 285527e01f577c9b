#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "grpc/health/v1/health.pb.h"
#include "server/rpc/call.h"

namespace gpserve::server {

// The handlers of grpc.health.v1.Health. gRPC's own use its callback API, which stalls after
// idling, and keep a server from shutting down while anybody watches.
class Health {
 public:
  enum class Phase : uint8_t { kStarting, kServing, kDraining, kStopping };

  std::vector<Route> Routes();

  // Only kServing is SERVING. kStopping ends every Watch.
  void Enter(Phase phase) { phase_ = phase; }

 private:
  static constexpr size_t kMostCalls = 256;
  static constexpr size_t kMostBytes = 1 << 20;

  absl::Status Check(Call& call, grpc::health::v1::HealthCheckRequest& request,
                     grpc::health::v1::HealthCheckResponse& reply);
  absl::Status Watch(Call& call);

  std::atomic<Phase> phase_ = Phase::kStarting;
  Lane checks_{{kMostCalls, "health checks"}, {kMostBytes, "bytes"}};
  Lane watches_{{kMostCalls, "health watches"}, {kMostBytes, "bytes"}};
};

}  // namespace gpserve::server
