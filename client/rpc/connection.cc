#include "client/rpc/connection.h"

#include <algorithm>
#include <chrono>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "client/file.h"
#include "google/rpc/error_details.pb.h"
#include "google/rpc/status.pb.h"
#include "gpserve/v1/gpserve.grpc.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace gpserve::client {
namespace {

namespace health = grpc::health::v1;
using Stub = v1::GpService::Stub;

// Calls that change nothing are retried, so that a long stream outlives one replica.
constexpr const char* kServiceConfig = R"({"methodConfig": [{
  "name": [{"service": "gpserve.v1.GpService", "method": "PredictProba"},
           {"service": "gpserve.v1.GpService", "method": "ConditionalDensity"},
           {"service": "gpserve.v1.GpService", "method": "GetModel"}],
  "retryPolicy": {"maxAttempts": 4, "initialBackoff": "0.05s", "maxBackoff": "1s",
                  "backoffMultiplier": 3, "retryableStatusCodes": ["UNAVAILABLE"]}}]})";

std::string Contents(const std::string& path) {
  return path.empty() ? "" : InputFile(path).ReadAll();
}

std::shared_ptr<grpc::Channel> Open(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // a socket for each Connection
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);          // gRPC would proxy even loopback
  if (endpoint.retry) {
    arguments.SetServiceConfigJSON(kServiceConfig);
  } else {
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  }
  const bool tls = endpoint.tls || !endpoint.tls_ca.empty() || !endpoint.tls_cert.empty();
  const auto credentials =
      tls ? grpc::SslCredentials({.pem_root_certs = Contents(endpoint.tls_ca),
                                  .pem_private_key = Contents(endpoint.tls_key),
                                  .pem_cert_chain = Contents(endpoint.tls_cert)})
          : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(endpoint.address, credentials, arguments);
}

std::string Authorization(const std::string& token_file) {
  if (token_file.empty()) return "";
  std::string token = Contents(token_file);
  absl::StripAsciiWhitespace(&token);
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    throw Failure("{} must hold one token, in ASCII without spaces, and nothing else", token_file);
  }
  return "Bearer " + token;
}

size_t FaultyRow(const grpc::Status& status) {
  google::rpc::Status details;
  google::rpc::ErrorInfo info;
  size_t row = 0;
  const bool found = details.ParseFromString(status.error_details()) &&
                     !details.details().empty() && details.details(0).UnpackTo(&info) &&
                     absl::SimpleAtoi((*info.mutable_metadata())["row"], &row);
  return found ? row : 0;
}

// Writes until the messages run out or the server has answered.
template <typename Stream, typename Message>
void Send(Stream& stream, const Producer<Message>& next, grpc::ClientContext& context) {
  try {
    for (Message message; next(message) && stream.Write(message);) message.Clear();
  } catch (...) {
    context.TryCancel();
    stream.Finish();
    throw;
  }
  stream.WritesDone();
}

}  // namespace

class Connection::Channel {
 public:
  explicit Channel(const Endpoint& endpoint)
      : endpoint_(endpoint),
        authorization_(Authorization(endpoint.token_file)),
        channel_(Open(endpoint)),
        stub_(channel_),
        health_stub_(channel_) {}

  Stub& stub() { return stub_; }
  health::Health::Stub& health_stub() { return health_stub_; }

  // Runs `call` with a fresh context, and throws if the status that it returns is not OK.
  template <typename Function>
  void Run(const Function& call) {
    grpc::ClientContext context;
    if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
    if (endpoint_.timeout_seconds > 0) {
      context.set_deadline(std::chrono::system_clock::now() +
                           std::chrono::ceil<std::chrono::milliseconds>(
                               std::chrono::duration<double>(endpoint_.timeout_seconds)));
    }
    if (const grpc::Status status = call(context); !status.ok()) {
      throw CallFailure(
          Explain(status),
          absl::StatusCodeToString(static_cast<absl::StatusCode>(status.error_code())),
          FaultyRow(status));
    }
  }

  template <typename Request, typename Response>
  Response Unary(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                 const Request& request) {
    Response response;
    Run([&](grpc::ClientContext& context) {
      return (stub_.*method)(&context, request, &response);
    });
    return response;
  }

  template <typename Request, typename Response>
  Response Upload(std::unique_ptr<grpc::ClientWriter<Request>> (Stub::*method)(grpc::ClientContext*,
                                                                               Response*),
                  const Producer<Request>& next) {
    Response response;
    Run([&](grpc::ClientContext& context) {
      const auto stream = (stub_.*method)(&context, &response);
      Send(*stream, next, context);
      return stream->Finish();
    });
    return response;
  }

  template <typename Request, typename Event>
  v1::ModelInfo Learn(std::unique_ptr<grpc::ClientReaderWriter<Request, Event>> (Stub::*method)(
                          grpc::ClientContext*),
                      const Producer<Request>& next,
                      const std::function<void(const v1::FitProgress&)>& progress) {
    v1::ModelInfo model;
    Run([&](grpc::ClientContext& context) {
      const auto stream = (stub_.*method)(&context);
      Send(*stream, next, context);
      for (Event event; stream->Read(&event);) {
        if (event.has_progress()) progress(event.progress());
        if (event.has_model()) model = event.model();
      }
      return stream->Finish();
    });
    return model;
  }

 private:
  std::string Explain(const grpc::Status& status) const {
    const std::string& message = status.error_message();
    if (status.error_code() == grpc::UNAUTHENTICATED && authorization_.empty()) {
      return message + "; pass --token-file";
    }
    if (status.error_code() == grpc::UNAVAILABLE && status.error_details().empty()) {
      return fmt::format(
          "no server answers at {0}. Start one with `gpserve-server --listen {0}`, or check "
          "--server and the --tls flags ({1})",
          endpoint_.address, message);
    }
    return message;
  }

  Endpoint endpoint_;
  std::string authorization_;
  std::shared_ptr<grpc::Channel> channel_;
  Stub stub_;
  health::Health::Stub health_stub_;
};

Connection::Connection(const Endpoint& endpoint) : channel_(std::make_unique<Channel>(endpoint)) {}

Connection::~Connection() = default;

v1::PredictProbaResponse Connection::Call(const v1::PredictProbaRequest& request) const {
  return channel_->Unary(&Stub::PredictProba, request);
}

v1::ConditionalDensityResponse Connection::Call(
    const v1::ConditionalDensityRequest& request) const {
  return channel_->Unary(&Stub::ConditionalDensity, request);
}

v1::ExplainResponse Connection::Call(const v1::ExplainRequest& request) const {
  return channel_->Unary(&Stub::Explain, request);
}

v1::ListVersionsResponse Connection::Call(const v1::ListVersionsRequest& request) const {
  return channel_->Unary(&Stub::ListVersions, request);
}

v1::SuggestResponse Connection::Call(const v1::SuggestRequest& request) const {
  return channel_->Unary(&Stub::Suggest, request);
}

v1::ListModelsResponse Connection::Call(const v1::ListModelsRequest& request) const {
  return channel_->Unary(&Stub::ListModels, request);
}

v1::DeleteModelResponse Connection::Call(const v1::DeleteModelRequest& request) const {
  return channel_->Unary(&Stub::DeleteModel, request);
}

v1::SetAliasResponse Connection::Call(const v1::SetAliasRequest& request) const {
  return channel_->Unary(&Stub::SetAlias, request);
}

v1::ModelInfo Connection::GetModel(const std::string& model) const {
  v1::GetModelRequest request;
  request.set_model(model);
  return channel_->Unary(&Stub::GetModel, request).model();
}

v1::ModelInfo Connection::Fit(const Producer<v1::FitStreamRequest>& next,
                              const std::function<void(const v1::FitProgress&)>& progress) const {
  return channel_->Learn(&Stub::FitStream, next, progress);
}

v1::ModelInfo Connection::Fit(const Producer<v1::UpdateRequest>& next,
                              const std::function<void(const v1::FitProgress&)>& progress) const {
  return channel_->Learn(&Stub::Update, next, progress);
}

v1::ReportResponse Connection::Upload(const Producer<v1::ReportRequest>& next) const {
  return channel_->Upload(&Stub::Report, next);
}

v1::CompareResponse Connection::Upload(const Producer<v1::CompareRequest>& next) const {
  return channel_->Upload(&Stub::Compare, next);
}

v1::DriftResponse Connection::Upload(const Producer<v1::DriftRequest>& next) const {
  return channel_->Upload(&Stub::Drift, next);
}

v1::EvaluateResponse Connection::Upload(const Producer<v1::EvaluateStreamRequest>& next) const {
  return channel_->Upload(&Stub::EvaluateStream, next).evaluation();
}

v1::ModelInfo Connection::Import(const Producer<v1::ImportModelRequest>& next) const {
  return channel_->Upload(&Stub::ImportModel, next).model();
}

v1::ModelVersion Connection::Export(const std::string& model,
                                    const std::function<void(std::string_view)>& write) const {
  v1::ExportModelRequest request;
  request.set_model(model);
  v1::ModelVersion version;
  channel_->Run([&](grpc::ClientContext& context) {
    const auto stream = channel_->stub().ExportModel(&context, request);
    for (v1::ExportModelResponse part; stream->Read(&part);) {
      if (part.has_model()) version = part.model();
      write(part.data());
    }
    return stream->Finish();
  });
  return version;
}

void Connection::CheckHealth() const {
  health::HealthCheckResponse response;
  channel_->Run([&](grpc::ClientContext& context) {
    return channel_->health_stub().Check(&context, health::HealthCheckRequest(), &response);
  });
  if (response.status() != health::HealthCheckResponse::SERVING) {
    throw CallFailure("the server is up but not serving", "NOT_SERVING", 0);
  }
}

}  // namespace gpserve::client
