#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "absl/functional/function_ref.h"
#include "server/http/exchange.h"
#include "server/rpc/gate.h"

namespace gpserve::server {

// A call that came over HTTP. It has one request, and of several replies the last counts.
class HttpCall final : public Call {
 public:
  using Work = absl::FunctionRef<absl::StatusOr<std::string>(HttpCall&)>;
  using Reader = absl::FunctionRef<absl::Status(google::protobuf::Message&)>;
  using Writer = absl::FunctionRef<absl::StatusOr<std::string>(const google::protobuf::Message&)>;

  // Takes an exchange through a gate, and responds with the JSON that `work` makes or its error.
  static void Serve(Exchange& exchange, const Gate& gate, Work work);

  absl::StatusOr<std::string> ReadBody();

  // Runs a handler, whose request `read` fills in, and returns what `write` made of its reply.
  absl::StatusOr<std::string> Run(const Route& route, Reader read, Writer write);

  absl::StatusOr<bool> Read(google::protobuf::Message& request) override;
  absl::Status Write(const google::protobuf::Message& reply) override;
  bool Abandoned() const override;

 private:
  using Clock = std::chrono::steady_clock;

  HttpCall(Exchange& exchange, Budget& memory);
  absl::Status Do(Work work);
  absl::Status SetDeadline();

  Exchange& exchange_;
  const Reader* read_ = nullptr;
  const Writer* write_ = nullptr;
  std::string reply_;
  Clock::time_point deadline_ = Clock::time_point::max();
  mutable std::atomic<Clock::time_point> next_look_;
  mutable std::atomic<bool> gone_ = false;
};

}  // namespace gpserve::server
