#include "server/rpc/grpc_call.h"

#include <climits>
#include <future>
#include <string_view>
#include <utility>

#include "server/base/decode.h"
#include "server/base/failure.h"
#include "server/rpc/error_details.h"

namespace gpserve::server {
namespace {

using google::protobuf::Message;
using grpc::ByteBuffer;

class GrpcCall : public Call {
 public:
  GrpcCall(const Gate& gate, GrpcStream& stream)
      : Call(gate.route().lane.memory), stream_(stream), gate_(gate) {}

  bool Abandoned() const override { return stream_.ended(); }

  absl::Status Pass(Pollers& pollers) {
    return gate_.Pass(*this, authorization(), [&] {
      if (!pollers.KeepOnePolling()) {
        return Failure(Reason::kOverloaded, "the server can start no thread; try again shortly");
      }
      return gate_.route().handle(*this);
    });
  }

 protected:
  absl::StatusOr<bool> TakeReceived(Message& request) {
    ByteBuffer bytes;
    bytes.Swap(&stream_.received);
    GPSERVE_RETURN_IF_ERROR(Parse(bytes, memory(), request));
    return true;
  }

  GrpcStream& stream_;

 private:
  std::string_view authorization() const {
    const auto& headers = stream_.context.client_metadata();
    const auto header = headers.find("authorization");
    if (header == headers.end()) return {};
    return {header->second.data(), header->second.size()};
  }

  const Gate& gate_;
};

// Its request has come already, and its reply leaves with its status.
class UnaryCall final : public GrpcCall {
 public:
  using GrpcCall::GrpcCall;

  absl::StatusOr<bool> Read(Message& request) override {
    return stream_.received.Valid() ? TakeReceived(request) : false;
  }

  absl::Status Write(const Message& reply) override {
    GPSERVE_ASSIGN_OR_RETURN(ByteBuffer bytes, Serialise(reply));
    reply_.Swap(&bytes);
    return absl::OkStatus();
  }

  const ByteBuffer& reply() const { return reply_; }

 private:
  ByteBuffer reply_;
};

class StreamCall final : public GrpcCall {
 public:
  using GrpcCall::GrpcCall;

  absl::StatusOr<bool> Read(Message& request) override {
    if (Await([&](void* tag) { stream_.io.Read(&stream_.received, tag); })) {
      return TakeReceived(request);
    }
    if (Abandoned()) return Gone();
    return false;
  }

  absl::Status Write(const Message& reply) override {
    GPSERVE_ASSIGN_OR_RETURN(const ByteBuffer bytes, Serialise(reply));
    return Await([&](void* tag) { stream_.io.Write(bytes, tag); }) ? absl::OkStatus() : Gone();
  }

 private:
  static bool Await(absl::FunctionRef<void(void* tag)> start) {
    const auto outcome = std::make_shared<std::promise<bool>>();
    start(Then([outcome](bool succeeded) { outcome->set_value(succeeded); }));
    return outcome->get_future().get();
  }

  static absl::Status Gone() { return absl::CancelledError("the client has gone"); }
};

void AnswerUnary(GrpcStream& stream, const Gate& gate, Pollers& pollers) {
  const auto call = std::make_shared<UnaryCall>(gate, stream);
  if (const absl::Status status = call->Pass(pollers); !status.ok()) return stream.Finish(status);
  // The reply is charged for until it has left, which takes as long as the client likes.
  Lease& memory = call->memory();
  memory.Shrink(memory.held() - std::min(memory.held(), call->reply().Length()));
  stream.io.WriteAndFinish(call->reply(), {}, grpc::Status::OK,
                           Then([call, kept = stream.shared_from_this()](bool) {}));
}

}  // namespace

void GrpcStream::Read(Continuation next) {
  io.Read(&received, Then([kept = shared_from_this(), next = std::move(next)](bool succeeded) {
    next(succeeded);
  }));
}

void GrpcStream::Finish(const absl::Status& status) {
  // A client's retry policy sees only the code, which OVERLOADED shares with calls that can never
  // succeed.
  if (absl::IsResourceExhausted(status) && !HasReason(status, Reason::kOverloaded)) {
    context.AddTrailingMetadata("grpc-retry-pushback-ms", "-1");
  }
  const WireError error = status.ok() ? WireError() : ToWire(status);
  io.Finish({static_cast<grpc::StatusCode>(status.code()), error.message, error.details},
            Then([kept = shared_from_this()](bool) {}));
}

void GrpcStream::End() {
  const std::lock_guard lock(mutex_);
  ended_ = true;
  if (tidy_) std::exchange(tidy_, nullptr)();
}

void GrpcStream::AtEnd(std::function<void()> tidy) {
  const std::lock_guard lock(mutex_);
  if (ended_) return tidy();
  tidy_ = std::move(tidy);
}

absl::Status Parse(const ByteBuffer& bytes, Lease& memory, Message& message) {
  // Checks the memory budget before it copies the message into one buffer.
  GPSERVE_RETURN_IF_ERROR(memory.Grow(2 * bytes.Length()));
  memory.Shrink(2 * bytes.Length());
  grpc::Slice slice;
  if (!bytes.TrySingleSlice(&slice).ok() && !bytes.DumpToSingleSlice(&slice).ok()) {
    return absl::InvalidArgumentError("the request cannot be decompressed");
  }
  return Decode({reinterpret_cast<const char*>(slice.begin()), slice.size()}, memory, message);
}

absl::StatusOr<ByteBuffer> Serialise(const Message& message) {
  const size_t size = message.ByteSizeLong();
  GPSERVE_RETURN_IF_ERROR(CheckLimit("bytes in a reply", size, INT_MAX));
  const grpc::Slice slice(size);
  if (message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin())) != slice.end()) {
    return absl::InternalError("cannot serialise the reply");
  }
  return ByteBuffer(&slice, 1);
}

void Answer(const std::shared_ptr<GrpcStream>& stream, const Gate& gate, Pollers& pollers) {
  if (gate.route().streams) {
    const absl::Status status = StreamCall(gate, *stream).Pass(pollers);
    return stream->Finish(status);
  }
  stream->Read([&call = *stream, &gate, &pollers](bool received) {
    if (received) return AnswerUnary(call, gate, pollers);
    call.Finish(absl::InvalidArgumentError("the call has no request"));
  });
}

}  // namespace gpserve::server
