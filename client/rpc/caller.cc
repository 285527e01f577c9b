#include "client/rpc/caller.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "client/file.h"
#include "client/rpc/credentials.h"
#include "google/rpc/error_details.pb.h"
#include "google/rpc/status.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace gpserve::client {
namespace {

using Clock = std::chrono::system_clock;  // the only one that gRPC takes

constexpr double kPatienceSeconds = 60;
// A server that has never answered is more likely absent than restarting.
constexpr double kFirstPatienceSeconds = 2;
// A long fit outlasts the time allowed for retries, and a rollout may interrupt it twice.
constexpr int kFewestTries = 3;

Clock::time_point After(double seconds) {
  return Clock::now() + std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(seconds));
}

// Exponential backoff from 0.05 s to 2 s, with jitter so that clients do not retry together.
double PauseSeconds(int tries) {
  std::random_device random;
  return std::min(0.025 * std::exp2(tries), 2.0) * std::uniform_real_distribution(0.5, 1.0)(random);
}

std::string Contents(const std::string& path) {
  return path.empty() ? "" : InputFile(path).ReadAll();
}

std::shared_ptr<grpc::Channel> Open(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // a socket for each Connection
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);          // gRPC would proxy even loopback
  if (endpoint.retry) {
    arguments.SetLoadBalancingPolicyName("round_robin");
    // By default gRPC waits up to 2 minutes to reconnect, and 30 s to look for new replicas.
    arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
    arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
    arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  } else {
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  }
  if (const auto period = static_cast<int>(1000 * endpoint.keepalive_seconds); period > 0) {
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, period);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, period);
    arguments.SetInt("grpc.http2.ping_timeout_ms", period);      // where later releases look
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);  // a fit's client sends nothing
  }
  const auto credentials =
      endpoint.uses_tls() ? grpc::SslCredentials({.pem_root_certs = Contents(endpoint.tls_ca),
                                                  .pem_private_key = Contents(endpoint.tls_key),
                                                  .pem_cert_chain = Contents(endpoint.tls_cert)})
                          : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(endpoint.address, credentials, arguments);
}

// Empty if gRPC itself made the status.
google::rpc::ErrorInfo InfoOf(const grpc::Status& status) {
  google::rpc::Status details;
  google::rpc::ErrorInfo info;
  const bool found = details.ParseFromString(status.error_details()) &&
                     !details.details().empty() && details.details(0).UnpackTo(&info);
  return found ? info : google::rpc::ErrorInfo();
}

bool MayRepeat(Repeat repeat, const grpc::Status& status) {
  return InfoOf(status).reason() == "OVERLOADED" ||
         (repeat == Repeat::kFreely && status.error_code() == grpc::UNAVAILABLE);
}

}  // namespace

Caller::Caller(const Endpoint& endpoint)
    : endpoint_(endpoint), authorization_(Authorization(endpoint)), channel_(Open(endpoint)) {}

void Caller::Run(Repeat repeat, Attempt attempt, absl::FunctionRef<bool()> rewind) {
  const Time deadline =
      endpoint_.timeout_seconds > 0 ? After(endpoint_.timeout_seconds) : Time::max();
  const bool patient = retries() && repeat != Repeat::kNever;
  Time give_up = EndOfPatience();
  for (int tries = 1;; ++tries) {
    const bool connected = patient && AwaitConnection(give_up, deadline);
    const grpc::Status status = Try(attempt, deadline);
    if (status.ok()) return;
    if (tries == 1) give_up = EndOfPatience();
    const Time next = After(PauseSeconds(tries));
    const bool has_time = next < deadline && (next < give_up || tries < kFewestTries);
    if (!connected || !has_time || !MayRepeat(repeat, status) || !rewind()) throw Explain(status);
    if (!has_retried_.exchange(true)) Note("trying again after: " + status.error_message());
    std::this_thread::sleep_until(next);
  }
}

Caller::Time Caller::EndOfPatience() const {
  return After(
      endpoint_.retry_seconds.value_or(has_connected_ ? kPatienceSeconds : kFirstPatienceSeconds));
}

// Nothing has been sent yet, so this wait is safe for any call. A connection that is being made
// gets gRPC's own time to succeed.
bool Caller::AwaitConnection(Time give_up, Time deadline) {
  // Some time is left for the attempt, whose error says why there is no connection.
  const Time last_moment = deadline - std::chrono::milliseconds(100);
  while (true) {
    const grpc_connectivity_state state = channel_->GetState(/*try_to_connect=*/true);
    if (state == GRPC_CHANNEL_READY) break;
    const bool has_failed = state == GRPC_CHANNEL_TRANSIENT_FAILURE;
    if (!channel_->WaitForStateChange(state,
                                      has_failed ? std::min(give_up, last_moment) : deadline)) {
      return false;
    }
  }
  has_connected_ = true;
  return true;
}

grpc::Status Caller::Try(Attempt attempt, Time deadline) const {
  grpc::ClientContext context;
  if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
  context.set_deadline(deadline);
  return attempt(context);
}

CallFailure Caller::Explain(const grpc::Status& status) const {
  std::string message = status.error_message();
  if (status.error_code() == grpc::UNAUTHENTICATED && authorization_.empty()) {
    message += "; pass --token-file";
  } else if (status.error_code() == grpc::UNAVAILABLE && status.error_details().empty()) {
    message = fmt::format(
        "no server answers at {0}. Start one with `gpserve-server --listen {0}`, or check "
        "--server and the --tls flags ({1})",
        endpoint_.address, message);
  }
  size_t row = 0;
  if (!absl::SimpleAtoi((*InfoOf(status).mutable_metadata())["row"], &row)) row = 0;
  return {message, absl::StatusCodeToString(static_cast<absl::StatusCode>(status.error_code())),
          row};
}

}  // namespace gpserve::client
