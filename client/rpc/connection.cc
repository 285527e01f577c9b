#include "client/rpc/connection.h"

#include <algorithm>
#include <random>

#include "client/rpc/caller.h"
#include "client/rpc/replay_buffer.h"
#include "gpserve/v1/gpserve.grpc.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace gpserve::client {
namespace {

namespace health = grpc::health::v1;
using Stub = v1::GpService::Stub;

// With an id, a fit that is sent twice makes one version.
template <typename Request>
void Identify(Request& request) {
  if (!request.request_id().empty()) return;
  std::random_device random;
  request.set_request_id(
      fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random()));
}

void Identify(v1::FitStreamRequest& first) { Identify(*first.mutable_fit()); }
void Identify(v1::BacktestRequest& /*first*/) {}  // It stores nothing.

template <typename Request>
Producer<Request> Identified(const Producer<Request>& next) {
  return [&next, first = true](Request& message) mutable {
    if (!next(message)) return false;
    if (std::exchange(first, false)) Identify(message);
    return true;
  };
}

// A producer's messages, which can be sent more than once if they are kept.
template <typename Message>
class Outbox {
 public:
  Outbox(Producer<Message> produce, bool keep) : produce_(std::move(produce)), keep_(keep) {}

  // Writes until the messages run out or the server has answered.
  template <typename Stream>
  void Send(Stream& stream, grpc::ClientContext& context) {
    try {
      for (Message message; Next(message) && stream.Write(message);) message.Clear();
    } catch (...) {
      context.TryCancel();
      stream.Finish();
      throw;
    }
    stream.WritesDone();
  }

  bool Rewind() { return sent_.Rewind(); }

 private:
  bool Next(Message& message) {
    if (sent_.Replay(message)) return true;
    ended_ = ended_ || !produce_(message);
    if (!ended_ && keep_) sent_.Record(message);
    return !ended_;
  }

  Producer<Message> produce_;
  bool keep_;
  ReplayBuffer sent_;
  bool ended_ = false;
};

}  // namespace

// The shapes that a call can have.
class Connection::Channel : public Caller {
 public:
  using Caller::Caller;

  Stub& stub() { return stub_; }
  health::Health::Stub& health_stub() { return health_stub_; }

  template <typename Request, typename Response>
  Response Unary(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                 const Request& request, Repeat repeat = Repeat::kFreely) {
    Response response;
    Run(repeat, [&](grpc::ClientContext& context) {
      return (stub_.*method)(&context, request, &response);
    });
    return response;
  }

  template <typename Request, typename Response>
  Response Upload(std::unique_ptr<grpc::ClientWriter<Request>> (Stub::*method)(grpc::ClientContext*,
                                                                               Response*),
                  const Producer<Request>& next, Repeat repeat = Repeat::kFreely) {
    Outbox<Request> outbox(next, retries());
    Response response;
    const auto attempt = [&](grpc::ClientContext& context) {
      const auto stream = (stub_.*method)(&context, &response);
      outbox.Send(*stream, context);
      return stream->Finish();
    };
    Run(repeat, attempt, [&] { return outbox.Rewind(); });
    return response;
  }

  // Returns the last event.
  template <typename Request, typename Event>
  Event Learn(std::unique_ptr<grpc::ClientReaderWriter<Request, Event>> (Stub::*method)(
                  grpc::ClientContext*),
              const Producer<Request>& next,
              const std::function<void(const v1::FitProgress&)>& progress) {
    Outbox<Request> outbox(Identified(next), retries());
    Event last;
    const auto attempt = [&](grpc::ClientContext& context) {
      const auto stream = (stub_.*method)(&context);
      outbox.Send(*stream, context);
      for (Event event; stream->Read(&event);) {
        if (event.has_progress()) progress(event.progress());
        last = event;
      }
      return stream->Finish();
    };
    Run(Repeat::kFreely, attempt, [&] { return outbox.Rewind(); });
    return last;
  }

 private:
  Stub stub_{channel()};
  health::Health::Stub health_stub_{channel()};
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

v1::ReadTableResponse Connection::Call(const v1::ReadTableRequest& request) const {
  return channel_->Unary(&Stub::ReadTable, request);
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
  return channel_->Unary(&Stub::DeleteModel, request, Repeat::kIfRefused);
}

// A second one would report the new version as the one to roll back to.
v1::SetAliasResponse Connection::Call(const v1::SetAliasRequest& request) const {
  return channel_->Unary(&Stub::SetAlias, request, Repeat::kIfRefused);
}

v1::ModelInfo Connection::GetModel(const std::string& model) const {
  v1::GetModelRequest request;
  request.set_model(model);
  return channel_->Unary(&Stub::GetModel, request).model();
}

v1::ModelInfo Connection::Fit(const Producer<v1::FitStreamRequest>& next,
                              const std::function<void(const v1::FitProgress&)>& progress) const {
  return channel_->Learn(&Stub::FitStream, next, progress).model();
}

v1::ModelInfo Connection::Fit(const Producer<v1::UpdateRequest>& next,
                              const std::function<void(const v1::FitProgress&)>& progress) const {
  return channel_->Learn(&Stub::Update, next, progress).model();
}

v1::BacktestResult Connection::Fit(
    const Producer<v1::BacktestRequest>& next,
    const std::function<void(const v1::FitProgress&)>& progress) const {
  return channel_->Learn(&Stub::Backtest, next, progress).result();
}

v1::ModelInfo Connection::Upload(const Producer<v1::CalibrateRequest>& next) const {
  return channel_->Upload(&Stub::Calibrate, Identified(next)).model();
}

// A second one would count the rows twice.
v1::MonitorResponse Connection::Upload(const Producer<v1::MonitorRequest>& next) const {
  return channel_->Upload(&Stub::Monitor, next, Repeat::kIfRefused);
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

v1::TotalResponse Connection::Upload(const Producer<v1::TotalRequest>& next) const {
  return channel_->Upload(&Stub::Total, next);
}

v1::EvaluateResponse Connection::Upload(const Producer<v1::EvaluateStreamRequest>& next) const {
  return channel_->Upload(&Stub::EvaluateStream, next).evaluation();
}

v1::ModelInfo Connection::Import(const Producer<v1::ImportModelRequest>& next) const {
  return channel_->Upload(&Stub::ImportModel, next, Repeat::kIfRefused).model();
}

v1::ModelVersion Connection::Export(const std::string& model,
                                    const std::function<void(std::string_view)>& write) const {
  v1::ExportModelRequest request;
  request.set_model(model);
  v1::ModelVersion version;
  size_t written = 0;
  // A version's file never changes, so a retry asks for the same version and skips what it has.
  channel_->Run(Repeat::kFreely, [&](grpc::ClientContext& context) {
    const auto stream = channel_->stub().ExportModel(&context, request);
    size_t to_skip = written;
    for (v1::ExportModelResponse part; stream->Read(&part);) {
      if (part.has_model()) {
        version = part.model();
        request.set_model(fmt::format("{}@{}", version.name(), version.version()));
      }
      const size_t skipped = std::min(to_skip, part.data().size());
      write(std::string_view(part.data()).substr(skipped));
      to_skip -= skipped;
      written += part.data().size() - skipped;
    }
    return stream->Finish();
  });
  return version;
}

void Connection::CheckHealth() const {
  health::HealthCheckResponse response;
  channel_->Run(Repeat::kNever, [&](grpc::ClientContext& context) {
    return channel_->health_stub().Check(&context, health::HealthCheckRequest(), &response);
  });
  if (response.status() != health::HealthCheckResponse::SERVING) {
    throw CallFailure("the server is up but not serving", "NOT_SERVING", 0);
  }
}

}  // namespace gpserve::client
