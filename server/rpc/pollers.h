#pragma once

#include <atomic>
#include <functional>
#include <utility>

#include "grpcpp/completion_queue.h"

namespace gpserve::server {

// What to do when an operation of gRPC completes. It is told whether the operation succeeded.
using Continuation = std::function<void(bool)>;

// The tag to give that operation.
inline void* Then(Continuation next) { return new Continuation(std::move(next)); }

// The threads that run the continuations of a queue. A handler runs on the thread that received its
// request, which saves a switch, and threads come and go so that one is always left to poll.
class Pollers {
 public:
  explicit Pollers(grpc::CompletionQueue& queue) : queue_(queue) {}

  // Call it to start, and before work that may wait. False if the system has no thread to give.
  bool KeepOnePolling();

 private:
  void Poll();

  grpc::CompletionQueue& queue_;
  std::atomic<int> polling_ = 0;
};

}  // namespace gpserve::server
