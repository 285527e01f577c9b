#include "server/rpc/health.h"

#include <chrono>
#include <functional>
#include <optional>
#include <thread>

#include "server/base/failure.h"
#include "server/rpc/service.h"

namespace gpserve::server {
namespace {

using Request = grpc::health::v1::HealthCheckRequest;
using Reply = grpc::health::v1::HealthCheckResponse;

Reply::ServingStatus StatusOf(const Request& request, Health::Phase phase) {
  if (!request.service().empty() && request.service() != Service::kName) {
    return Reply::SERVICE_UNKNOWN;
  }
  return phase == Health::Phase::kServing ? Reply::SERVING : Reply::NOT_SERVING;
}

}  // namespace

std::vector<Route> Health::Routes() {
  constexpr const char* kName = "grpc.health.v1.Health";
  return {{kName, "Check", Right::kNone, checks_, false, Unary(this, &Health::Check)},
          {kName, "Watch", Right::kNone, watches_, true, std::bind_front(&Health::Watch, this)}};
}

absl::Status Health::Check(Call&, Request& request, Reply& reply) {
  reply.set_status(StatusOf(request, phase_));
  if (reply.status() != Reply::SERVICE_UNKNOWN) return absl::OkStatus();
  return absl::NotFoundError("there is no service " + Quoted(request.service()));
}

absl::Status Health::Watch(Call& call) {
  Request request;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(request));
  std::optional<Reply::ServingStatus> sent;
  while (!call.Abandoned()) {
    const Phase phase = phase_;
    Reply reply;
    reply.set_status(StatusOf(request, phase));
    if (reply.status() != sent) GPSERVE_RETURN_IF_ERROR(call.Write(reply));
    sent = reply.status();
    if (phase == Phase::kStopping) return Failure(Reason::kShuttingDown, "the server is stopping");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return absl::CancelledError();
}

}  // namespace gpserve::server
