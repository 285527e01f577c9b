#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "client/messages.h"
#include "gpserve/v1/gpserve.pb.h"

namespace gpserve::client {

// Where the server is, and how to prove who is calling.
struct Endpoint {
  std::string address = "127.0.0.1:50051";
  std::string token_file;
  bool tls = false;  // any of the three files below implies it
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  bool insecure = false;       // lets a token leave this machine without TLS
  double timeout_seconds = 0;  // for each call, retries included; 0 is no limit
  double keepalive_seconds = 20;
  bool retry = true;  // false keeps to one replica, and hides none of its errors
  std::optional<double> retry_seconds;

  bool uses_tls() const { return tls || !tls_ca.empty() || !tls_cert.empty(); }
};

// A call that did not end with OK.
class CallFailure : public Failure {
 public:
  CallFailure(std::string_view message, std::string status_code, size_t faulty_row)
      : Failure("{}", message), code(std::move(status_code)), row(faulty_row) {}

  std::string code;  // such as "NOT_FOUND"
  size_t row;        // from 1, or 0 if no single row is at fault
};

// Fills in the next message of a stream, or returns false at its end. If it throws, the call is
// cancelled, so that the server does not take a part for the whole.
template <typename Message>
using Producer = std::function<bool(Message&)>;

// A connection to a server or its replicas, for any number of threads. It repeats what is safe to
// repeat, and keeps gRPC out of every other folder.
class Connection {
 public:
  explicit Connection(const Endpoint& endpoint);
  ~Connection();

  v1::PredictProbaResponse Call(const v1::PredictProbaRequest& request) const;
  v1::ConditionalDensityResponse Call(const v1::ConditionalDensityRequest& request) const;
  v1::ExplainResponse Call(const v1::ExplainRequest& request) const;
  v1::ReadTableResponse Call(const v1::ReadTableRequest& request) const;
  v1::ListVersionsResponse Call(const v1::ListVersionsRequest& request) const;
  v1::SuggestResponse Call(const v1::SuggestRequest& request) const;
  v1::ListModelsResponse Call(const v1::ListModelsRequest& request) const;
  v1::DeleteModelResponse Call(const v1::DeleteModelRequest& request) const;
  v1::SetAliasResponse Call(const v1::SetAliasRequest& request) const;

  v1::ModelInfo GetModel(const std::string& model) const;
  v1::ModelInfo Fit(const Producer<v1::FitStreamRequest>& next,
                    const std::function<void(const v1::FitProgress&)>& progress) const;
  v1::ModelInfo Fit(const Producer<v1::UpdateRequest>& next,
                    const std::function<void(const v1::FitProgress&)>& progress) const;
  v1::BacktestResult Fit(const Producer<v1::BacktestRequest>& next,
                         const std::function<void(const v1::FitProgress&)>& progress) const;
  v1::ModelInfo Upload(const Producer<v1::CalibrateRequest>& next) const;
  v1::MonitorResponse Upload(const Producer<v1::MonitorRequest>& next) const;
  v1::ReportResponse Upload(const Producer<v1::ReportRequest>& next) const;
  v1::EvaluateResponse Upload(const Producer<v1::EvaluateStreamRequest>& next) const;
  v1::CompareResponse Upload(const Producer<v1::CompareRequest>& next) const;
  v1::DriftResponse Upload(const Producer<v1::DriftRequest>& next) const;
  v1::TotalResponse Upload(const Producer<v1::TotalRequest>& next) const;
  v1::ModelInfo Import(const Producer<v1::ImportModelRequest>& next) const;
  v1::ModelVersion Export(const std::string& model,
                          const std::function<void(std::string_view)>& write) const;

  // A CallFailure unless the server is serving.
  void CheckHealth() const;

 private:
  class Channel;
  std::unique_ptr<Channel> channel_;
};

}  // namespace gpserve::client
