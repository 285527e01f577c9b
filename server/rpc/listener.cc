#include "server/rpc/listener.h"

#include <optional>
#include <string>
#include <unordered_map>

#include "gpserve/v1/gpserve.grpc.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/security/tls_credentials_options.h"
#include "server/rpc/grpc_call.h"
#include "server/rpc/health_watch.h"
#include "server/rpc/pollers.h"

namespace gpserve::server {
namespace {

std::string PathOf(const std::string& service, const std::string& method) {
  return "/" + service + "/" + method;
}

std::shared_ptr<grpc::ServerCredentials> Credentials(const Certificates& certificates) {
  if (!certificates.enabled()) return grpc::InsecureServerCredentials();
  constexpr unsigned kSecondsBetweenReads = 1;
  const auto& [certificate, key, client_ca] = certificates.copies();
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          key, certificate, client_ca, kSecondsBetweenReads));
  options.watch_identity_key_cert_pairs();
  if (certificates.is_mutual()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

void Configure(grpc::ServerBuilder& builder, const ListenerOptions& options) {
  constexpr int kThreadsForReflection = 64;
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(options.buffer_bytes).SetMaxThreads(kThreadsForReflection));
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.message_bytes));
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

// Reflection lists only generated services. So they are registered too, but for a host whose name
// is too long for any call's headers.
void Advertise(grpc::Service& service, grpc::ServerBuilder& builder) {
  builder.RegisterService(std::string(size_t{1} << 16, '-'), &service);
}

}  // namespace

class Listener::Port {
 public:
  Port(const std::vector<Route>& routes, Health& health, Gates& gates)
      : health_(health), has_api_(!routes.empty()) {
    const auto add = [&](const Route& route) {
      gates_[PathOf(route.service, route.method)] = &gates.Add(route);
    };
    for (const Route& route : routes) add(route);
    add(health.CheckRoute());
  }

  absl::StatusOr<Address> Start(const ListenerOptions& options, const Certificates& certificates) {
    constexpr int kCallsAwaited = 16;
    Address address = options.address;
    watches_.emplace(options.buffer_bytes / HealthWatch::kBytes, "health watches");
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    Configure(builder, options);
    builder.RegisterAsyncGenericService(&service_);
    Advertise(listed_health_, builder);
    if (has_api_) Advertise(listed_api_, builder);
    builder.AddListeningPort(address.ToString(), Credentials(certificates), &address.port);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (server_ == nullptr || !pollers_.emplace(*queue_).KeepOnePolling()) {
      return absl::UnavailableError("cannot listen on " + options.address.ToString() +
                                    "; is the port in use?");
    }
    for (int call = 0; call < kCallsAwaited; ++call) AwaitCall();
    return address;
  }

 private:
  void AwaitCall() {
    const auto stream = std::make_shared<GrpcStream>();
    stream->context.AsyncNotifyWhenDone(Then([stream](bool) { stream->End(); }));
    service_.RequestCall(&stream->context, &stream->io, queue_.get(), queue_.get(),
                         Then([this, stream](bool arrived) {
                           AwaitCall();
                           if (arrived) Dispatch(stream);
                         }));
  }

  void Dispatch(const std::shared_ptr<GrpcStream>& stream) {
    const std::string& path = stream->context.method();
    if (const auto gate = gates_.find(path); gate != gates_.end()) {
      Answer(stream, *gate->second, *pollers_);
    } else if (path == PathOf(Health::kName, "Watch")) {
      std::make_shared<HealthWatch>(stream, health_, *watches_)->Start();
    } else {
      stream->Finish(absl::UnimplementedError("this port has no method " + Quoted(path)));
    }
  }

  Health& health_;
  const bool has_api_;
  std::unordered_map<std::string, const Gate*> gates_;
  std::optional<Budget> watches_;
  grpc::AsyncGenericService service_;
  grpc::health::v1::Health::Service listed_health_;
  v1::GpService::Service listed_api_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<Pollers> pollers_;
};

Listener::Listener(const std::vector<Route>& routes, Health& health, Gates& gates)
    : port_(std::make_unique<Port>(routes, health, gates)) {}

Listener::~Listener() = default;

absl::StatusOr<Address> Listener::Start(const ListenerOptions& options,
                                        const Certificates& certificates) {
  return port_->Start(options, certificates);
}

}  // namespace gpserve::server
