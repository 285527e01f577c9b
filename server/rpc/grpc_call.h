#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "absl/status/status.h"
#include "grpcpp/generic/async_generic_service.h"
#include "server/rpc/gate.h"
#include "server/rpc/pollers.h"

// Calls of gRPC's generic service, which hands over raw bytes. A generated service would parse each
// request, off any arena, before its sender or its size had been checked.
namespace gpserve::server {

// gRPC's side of one call. Each operation in progress keeps it alive.
class GrpcStream : public std::enable_shared_from_this<GrpcStream> {
 public:
  // Reads into `received`.
  void Read(Continuation next);
  void Finish(const absl::Status& status);

  // A call ends when it is finished, cancelled or past its deadline.
  void End();
  bool ended() const { return ended_; }
  // Runs `tidy` when the call ends, or at once if it has.
  void AtEnd(std::function<void()> tidy);

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter io{&context};
  grpc::ByteBuffer received;

 private:
  std::atomic<bool> ended_ = false;
  std::mutex mutex_;
  std::function<void()> tidy_;
};

absl::Status Parse(const grpc::ByteBuffer& bytes, Lease& memory,
                   google::protobuf::Message& message);
absl::StatusOr<grpc::ByteBuffer> Serialise(const google::protobuf::Message& message);

// Takes a call that has just arrived through a gate to its handler, and finishes it.
void Answer(const std::shared_ptr<GrpcStream>& stream, const Gate& gate, Pollers& pollers);

}  // namespace gpserve::server
