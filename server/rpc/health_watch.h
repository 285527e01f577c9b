#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "server/base/budget.h"
#include "server/rpc/grpc_call.h"
#include "server/rpc/health.h"

namespace gpserve::server {

// One call of Health.Watch. Every client may keep one open for ever, so it holds no thread.
class HealthWatch : public std::enable_shared_from_this<HealthWatch> {
 public:
  // What gRPC keeps for an open call.
  static constexpr size_t kBytes = 16 << 10;

  HealthWatch(std::shared_ptr<GrpcStream> stream, Health& health, Budget& watches);

  void Start();

 private:
  absl::Status Subscribe();
  void SendIfChanged();

  const std::shared_ptr<GrpcStream> stream_;
  Health& health_;
  Lease place_;
  std::string service_;

  std::mutex sending_;
  bool is_writing_ = false;
  std::optional<Health::Reply::ServingStatus> sent_;
};

}  // namespace gpserve::server
