#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/rpc/connection.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"

namespace gpserve::client {

// When a call that failed may be made again.
enum class Repeat {
  kNever,
  kIfRefused,  // only if the server is known to have done nothing
  kFreely,     // even if it may have been done, since twice is as good as once
};

// Makes calls on one channel, with a token, a deadline and retries. gRPC's own retries would not
// do: they cannot tell an overloaded server from a request that is too large, they hold a whole
// upload in memory, and they stop after five tries or the first message of an answer.
class Caller {
 public:
  using Attempt = absl::FunctionRef<grpc::Status(grpc::ClientContext&)>;

  explicit Caller(const Endpoint& endpoint);

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  bool retries() const { return endpoint_.retry && endpoint_.retry_seconds != 0.0; }

  // Runs `attempt` with a fresh context until it returns OK, or else throws a CallFailure. `rewind`
  // gets ready for each further attempt, or returns false if it cannot.
  void Run(Repeat repeat, Attempt attempt, absl::FunctionRef<bool()> rewind = [] { return true; });

 private:
  using Time = std::chrono::system_clock::time_point;

  Time EndOfPatience() const;
  bool AwaitConnection(Time give_up, Time deadline);
  grpc::Status Try(Attempt attempt, Time deadline) const;
  CallFailure Explain(const grpc::Status& status) const;

  const Endpoint endpoint_;
  const std::string authorization_;
  const std::shared_ptr<grpc::Channel> channel_;
  std::atomic<bool> has_connected_ = false;
  std::atomic<bool> has_retried_ = false;
};

}  // namespace gpserve::client
