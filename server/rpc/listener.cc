#include "server/rpc/listener.h"

#include <climits>
#include <deque>
#include <exception>
#include <map>
#include <new>
#include <set>
#include <string_view>
#include <utility>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/support/method_handler.h"
#include "grpcpp/support/sync_stream.h"
#include "server/base/decode.h"
#include "server/base/failure.h"
#include "server/base/log.h"
#include "server/rpc/backlog.h"
#include "server/rpc/error_details.h"

namespace gpserve::server {
namespace {

using google::protobuf::Message;
using grpc::ByteBuffer;
using ByteStream = grpc::ServerReaderWriter<ByteBuffer, ByteBuffer>;

class GrpcCall : public Call {
 public:
  GrpcCall(const Route& route, grpc::ServerContext& context)
      : Call(route.lane.memory), context_(context) {}

  bool Abandoned() const override { return context_.IsCancelled(); }

  std::string_view authorization() const {
    const auto header = context_.client_metadata().find("authorization");
    if (header == context_.client_metadata().end()) return {};
    return {header->second.data(), header->second.size()};
  }

 protected:
  absl::StatusOr<bool> Parse(const ByteBuffer& bytes, Message& message) {
    grpc::Slice slice;
    if (!bytes.DumpToSingleSlice(&slice).ok()) {
      return absl::InvalidArgumentError("the request cannot be decompressed");
    }
    GPSERVE_RETURN_IF_ERROR(
        Decode({reinterpret_cast<const char*>(slice.begin()), slice.size()}, memory(), message));
    return true;
  }

  static absl::StatusOr<ByteBuffer> Serialise(const Message& message) {
    const size_t size = message.ByteSizeLong();
    GPSERVE_RETURN_IF_ERROR(CheckLimit("bytes in a reply", size, INT_MAX));
    const grpc::Slice slice(size);
    if (message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin())) !=
        slice.end()) {
      return absl::InternalError("cannot serialise the reply");
    }
    return ByteBuffer(&slice, 1);
  }

 private:
  grpc::ServerContext& context_;
};

class UnaryCall final : public GrpcCall {
 public:
  UnaryCall(const Route& route, grpc::ServerContext& context, const ByteBuffer& request,
            ByteBuffer& reply)
      : GrpcCall(route, context), request_(&request), reply_(reply) {}

  absl::StatusOr<bool> Read(Message& request) override {
    if (request_ == nullptr || !request_->Valid()) return false;
    return Parse(*std::exchange(request_, nullptr), request);
  }

  absl::Status Write(const Message& reply) override {
    GPSERVE_ASSIGN_OR_RETURN(ByteBuffer bytes, Serialise(reply));
    reply_.Swap(&bytes);
    return absl::OkStatus();
  }

 private:
  const ByteBuffer* request_;
  ByteBuffer& reply_;
};

class StreamCall final : public GrpcCall {
 public:
  StreamCall(const Route& route, grpc::ServerContext& context, ByteStream& stream)
      : GrpcCall(route, context), stream_(stream) {}

  absl::StatusOr<bool> Read(Message& request) override {
    if (ByteBuffer bytes; stream_.Read(&bytes)) return Parse(bytes, request);
    if (Abandoned()) return Gone();
    return false;
  }

  absl::Status Write(const Message& reply) override {
    GPSERVE_ASSIGN_OR_RETURN(const ByteBuffer bytes, Serialise(reply));
    return stream_.Write(bytes) ? absl::OkStatus() : Gone();
  }

 private:
  static absl::Status Gone() { return absl::CancelledError("the client has gone"); }

  ByteStream& stream_;
};

// The way into one route.
class Gate {
 public:
  Gate(Route route, const Access& access, Backlog& backlog, Metrics& metrics)
      : route_(std::move(route)),
        path_("/" + route_.service + "/" + route_.method),
        access_(access),
        backlog_(backlog),
        record_(metrics.RecorderFor(route_.method)) {}

  const Route& route() const { return route_; }
  const char* path() const { return path_.c_str(); }

  grpc::Status Pass(GrpcCall&& call) const {
    const auto start = std::chrono::steady_clock::now();
    const absl::Status status = Handle(call);
    record_(status.code(), std::chrono::steady_clock::now() - start);
    if (status.ok()) return grpc::Status::OK;
    LogFailure(status);
    const WireError error = ToWire(status);
    return {static_cast<grpc::StatusCode>(status.code()), error.message, error.details};
  }

 private:
  absl::Status Handle(GrpcCall& call) const try {
    GPSERVE_RETURN_IF_ERROR(access_.Check(route_.right, call.authorization()));
    Lease place(route_.lane.calls);
    GPSERVE_RETURN_IF_ERROR(place.Grow(1));
    // A health Watch never ends, so a drain must not wait for it.
    const Backlog::Entry entry(route_.right == Right::kNone ? nullptr : &backlog_);
    return route_.handle(call);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the server ran out of memory; ask for less at a time");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }

  // Only the store's messages are logged, because any other may quote a cell.
  void LogFailure(const absl::Status& status) const {
    if (HasReason(status, Reason::kStoreFull) || HasReason(status, Reason::kStoreFailed)) {
      Log(Level::kError, "store_failed", {{"method", route_.method}, {"error", status}});
      return;
    }
    const bool was_admitted_change =
        route_.right == Right::kChange && !absl::IsUnauthenticated(status);
    const Level ordinary = was_admitted_change ? Level::kInfo : Level::kDebug;
    Log(absl::IsInternal(status) ? Level::kError : ordinary, "call_failed",
        {{"method", route_.method}, {"reason", ReasonOf(status)}});
  }

  Route route_;
  std::string path_;
  const Access& access_;
  Backlog& backlog_;
  Metrics::CallRecorder record_;
};

// Registers methods as generated code does, but on raw bytes. A generated service would parse each
// request, off any arena, before its sender or its size had been checked.
class RawService final : public grpc::Service {
 public:
  void Add(const Gate& gate) {
    using namespace grpc::internal;  // NOLINT(google-build-using-namespace)
    if (gate.route().streams) {
      const auto pass = [&gate](RawService*, grpc::ServerContext* context, ByteStream* stream) {
        return gate.Pass(StreamCall(gate.route(), *context, *stream));
      };
      AddMethod(new RpcServiceMethod(
          gate.path(), RpcMethod::BIDI_STREAMING,
          new BidiStreamingHandler<RawService, ByteBuffer, ByteBuffer>(pass, this)));
    } else {
      const auto pass = [&gate](RawService*, grpc::ServerContext* context,
                                const ByteBuffer* request, ByteBuffer* reply) {
        return gate.Pass(UnaryCall(gate.route(), *context, *request, *reply));
      };
      AddMethod(new RpcServiceMethod(
          gate.path(), RpcMethod::NORMAL_RPC,
          new RpcMethodHandler<RawService, ByteBuffer, ByteBuffer>(pass, this)));
    }
  }
};

std::shared_ptr<grpc::ServerCredentials> Credentials(const Tls& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_ca;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

void Configure(grpc::ServerBuilder& builder, const ListenerOptions& options, size_t most_calls) {
  constexpr size_t kThreadsForRefusals = 256;
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .Resize(options.buffer_bytes)
                               .SetMaxThreads(static_cast<int>(most_calls + kThreadsForRefusals)));
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.message_bytes));
  // With the default of 2, threads are started and ended all the time under load.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 64);
  // Otherwise a second server would share the port in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Notice a client that vanished during a fit, and let clients ping as they like.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  if (const auto age = static_cast<int>(options.connection_age.count()); age > 0) {
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, age);
  }
}

class GrpcListener final : public Listener {
 public:
  explicit GrpcListener(const ListenerOptions& options)
      : address_(options.address), access_(options.access) {}

  bool Start(const ListenerOptions& options, const std::vector<Route>& routes, Metrics& metrics) {
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    std::map<std::string, RawService*> services;
    std::set<const Lane*> lanes;
    for (const Route& route : routes) {
      RawService*& service = services[route.service];
      if (service == nullptr) builder.RegisterService(service = &services_.emplace_back());
      service->Add(gates_.emplace_back(route, access_, backlog_, metrics));
      lanes.insert(&route.lane);
    }
    size_t most_calls = 0;
    for (const Lane* lane : lanes) most_calls += lane->calls.limit();
    Configure(builder, options, most_calls);
    builder.AddListeningPort(address_.ToString(), Credentials(options.tls), &address_.port);
    server_ = builder.BuildAndStart();
    return server_ != nullptr;
  }

  Address address() const override { return address_; }

  bool Drain(std::chrono::milliseconds patience) override { return backlog_.Await(patience); }

 private:
  Address address_;
  Access access_;
  Backlog backlog_;
  std::deque<Gate> gates_;
  std::deque<RawService> services_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(const ListenerOptions& options,
                                                          const std::vector<Route>& routes,
                                                          Metrics& metrics) {
  auto listener = std::make_unique<GrpcListener>(options);
  if (listener->Start(options, routes, metrics)) return listener;
  return absl::UnavailableError(
      "cannot listen on " + options.address.ToString() + "; is the port in use" +
      (options.tls.certificate.empty() ? "?" : ", or is a TLS file not valid PEM or not a pair?"));
}

}  // namespace gpserve::server
