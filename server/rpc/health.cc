#include "server/rpc/health.h"

#include <chrono>
#include <functional>
#include <optional>
#include <thread>

#include "server/rpc/service.h"

namespace gpserve::server {
namespace {

using Request = grpc::health::v1::HealthCheckRequest;
using Reply = grpc::health::v1::HealthCheckResponse;

Reply::ServingStatus StatusOf(const Request& request, bool serving) {
  if (!request.service().empty() && request.service() != Service::kName) {
    return Reply::SERVICE_UNKNOWN;
  }
  return serving ? Reply::SERVING : Reply::NOT_SERVING;
}

}  // namespace

std::vector<Route> Health::Routes() {
  constexpr const char* kName = "grpc.health.v1.Health";
  return {{kName, "Check", Right::kNone, checks_, false, Unary(this, &Health::Check)},
          {kName, "Watch", Right::kNone, watches_, true, std::bind_front(&Health::Watch, this)}};
}

absl::Status Health::Check(Call&, Request& request, Reply& reply) {
  reply.set_status(StatusOf(request, serving_));
  if (reply.status() != Reply::SERVICE_UNKNOWN) return absl::OkStatus();
  return absl::NotFoundError("there is no service " + Quoted(request.service()));
}

absl::Status Health::Watch(Call& call) {
  Request request;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(request));
  std::optional<Reply::ServingStatus> sent;
  while (!call.Abandoned()) {
    Reply reply;
    reply.set_status(StatusOf(request, serving_));
    if (reply.status() != sent) GPSERVE_RETURN_IF_ERROR(call.Write(reply));
    sent = reply.status();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return absl::CancelledError();
}

}  // namespace gpserve::server
