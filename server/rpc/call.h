#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/data/errors.h"
#include "google/protobuf/arena.h"
#include "google/protobuf/message.h"
#include "server/base/budget.h"

namespace gpserve::server {

// One call, as its handler sees it. Handlers know nothing of gRPC.
class Call {
 public:
  explicit Call(Budget& memory) : memory_(memory) {}
  virtual ~Call() = default;

  // False once the client has sent everything. What it reads is charged to memory().
  virtual absl::StatusOr<bool> Read(google::protobuf::Message& request) = 0;
  // CANCELLED if the client has gone.
  virtual absl::Status Write(const google::protobuf::Message& reply) = 0;
  // Whether the client has cancelled, vanished or passed its deadline.
  virtual bool Abandoned() const = 0;

  absl::Status ReadFirst(google::protobuf::Message& request) {
    GPSERVE_ASSIGN_OR_RETURN(const bool present, Read(request));
    return present ? absl::OkStatus() : absl::InvalidArgumentError("the stream has no message");
  }

  // Grow it before allocating anything whose size the client chose.
  Lease& memory() { return memory_; }

  // Whether the caller could export the models, and so may see the cells of their training rows.
  bool may_see_cells() const { return may_see_cells_; }

 private:
  friend class Gate;

  bool may_see_cells_ = false;
  Lease memory_;
};

// What the calls of one kind share, so that a flood of one kind cannot shut out the others.
struct Lane {
  Budget calls;
  Budget memory;
};

// What a method lets its caller do.
enum class Right : uint8_t { kNone, kProbe, kPredict, kMonitor, kExport, kChange };

struct Route {
  std::string service;
  std::string method;
  Right right;
  Lane& lane;
  bool streams;
  std::function<absl::Status(Call&)> handle;
};

// Makes a handler of a member function that answers one request with one reply.
template <typename Service, typename Request, typename Reply>
std::function<absl::Status(Call&)> Unary(Service* service,
                                         absl::Status (Service::*answer)(Call&, Request&, Reply&)) {
  return [=](Call& call) {
    alignas(8) char small_messages[8192];
    google::protobuf::Arena arena(small_messages, sizeof small_messages);
    auto& request = *Request::default_instance().New(&arena);
    auto& reply = *Reply::default_instance().New(&arena);
    GPSERVE_RETURN_IF_ERROR(call.ReadFirst(request));
    GPSERVE_RETURN_IF_ERROR((service->*answer)(call, request, reply));
    return call.Write(reply);
  };
}

}  // namespace gpserve::server
