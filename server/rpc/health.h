#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <string>

#include "grpc/health/v1/health.pb.h"
#include "server/rpc/call.h"

namespace gpserve::server {

// What grpc.health.v1.Health says. gRPC's own service uses its callback API, which stalls after
// idling. The server as a whole, "", serves until it drains. The API, by its name, needs the store
// too.
class Health {
 public:
  using Request = grpc::health::v1::HealthCheckRequest;
  using Reply = grpc::health::v1::HealthCheckResponse;
  using Subscription = std::list<std::function<void()>>::iterator;

  static constexpr const char* kName = "grpc.health.v1.Health";

  Route CheckRoute();
  Lane& lane() { return checks_; }

  Reply::ServingStatus StatusOf(const std::string& service) const;

  void SetServing(bool serving) { Set(serving_, serving); }
  void SetStoreAvailable(bool available) { Set(store_available_, available); }
  bool serving() const { return serving_; }
  bool store_available() const { return store_available_; }

  // `notify` is called after each change. It must not wait, or end a subscription.
  Subscription Subscribe(std::function<void()> notify);
  void Unsubscribe(Subscription subscription);

 private:
  absl::Status Check(Call& call, Request& request, Reply& reply);
  void Set(std::atomic<bool>& fact, bool value);

  std::atomic<bool> serving_ = false;
  std::atomic<bool> store_available_ = true;
  Lane checks_{{256, "health checks"}, {1 << 20, "bytes"}};
  std::mutex mutex_;
  std::list<std::function<void()>> subscribers_;
};

}  // namespace gpserve::server
