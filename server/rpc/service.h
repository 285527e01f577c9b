#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/table.h"
#include "gpserve/v1/gpserve.pb.h"
#include "server/rpc/call.h"
#include "server/runtime/fit_queue.h"
#include "server/runtime/registry.h"
#include "server/watch/late_labels.h"
#include "server/watch/traffic.h"

namespace gpserve::server {

struct CallLimits {
  size_t queries = 0;       // calls in progress that change nothing
  size_t query_bytes = 0;   // for their requests and replies
  size_t upload_bytes = 0;  // for the tables of fits, and for imported files
};

// The handlers of gpserve.v1.GpService. Each converts, delegates and converts back.
class Service {
 public:
  static constexpr const char* kName = "gpserve.v1.GpService";

  Service(Registry& registry, FitQueue& fits, const CallLimits& limits);

  std::vector<Route> Routes();

  Lane& queries() { return queries_; }
  const Lane& changes() const { return changes_; }
  Traffic& traffic() { return traffic_; }
  const LateLabels& late_labels() const { return late_labels_; }

 private:
  // service_fit.cc
  absl::Status Fit(Call& call, v1::FitRequest& request, v1::FitResponse& reply);
  absl::Status FitStream(Call& call);
  absl::Status Update(Call& call);
  absl::Status Calibrate(Call& call);
  absl::Status Backtest(Call& call);
  absl::Status Inherit(v1::FitRequest& request);
  absl::StatusOr<v1::ModelInfo> FitAndStore(const v1::FitRequest& request, Table table,
                                            const FitQueue::Watcher& watcher);
  struct Learned {
    ModelFile file;
    uint32_t follows = 0;  // as for Registry::Add
  };
  using Learner = std::function<absl::StatusOr<Learned>(const FitResources&)>;
  // Runs `learn` in the queue and stores its model, unless the name has a version with this id.
  absl::StatusOr<v1::ModelInfo> LearnOnce(const std::string& name, const std::string& request_id,
                                          const Learner& learn, const FitQueue::Watcher& watcher);

  // service_predict.cc
  absl::Status PredictProba(Call& call, v1::PredictProbaRequest& request,
                            v1::PredictProbaResponse& reply);
  absl::Status ConditionalDensity(Call& call, v1::ConditionalDensityRequest& request,
                                  v1::ConditionalDensityResponse& reply);
  absl::Status ReadTable(Call& call, v1::ReadTableRequest& request, v1::ReadTableResponse& reply);
  absl::Status Explain(Call& call, v1::ExplainRequest& request, v1::ExplainResponse& reply);
  absl::Status Suggest(Call& call, v1::SuggestRequest& request, v1::SuggestResponse& reply);

  // service_files.cc
  absl::Status ReadFile(Call& call);

  // service_judge.cc
  absl::Status Evaluate(Call& call, v1::EvaluateRequest& request, v1::EvaluateResponse& reply);
  absl::Status EvaluateStream(Call& call);
  absl::Status Total(Call& call);
  absl::Status Monitor(Call& call);
  absl::Status Compare(Call& call);
  absl::Status Drift(Call& call);
  absl::Status Report(Call& call);

  // service.cc
  absl::Status GetModel(Call& call, v1::GetModelRequest& request, v1::GetModelResponse& reply);
  absl::Status ListModels(Call& call, v1::ListModelsRequest& request,
                          v1::ListModelsResponse& reply);
  absl::Status ListVersions(Call& call, v1::ListVersionsRequest& request,
                            v1::ListVersionsResponse& reply);
  absl::Status DeleteModel(Call& call, v1::DeleteModelRequest& request,
                           v1::DeleteModelResponse& reply);
  absl::Status SetAlias(Call& call, v1::SetAliasRequest& request, v1::SetAliasResponse& reply);
  absl::Status ExportModel(Call& call);
  absl::Status ImportModel(Call& call);

  Registry& registry_;
  FitQueue& fits_;
  Lane queries_;
  Lane changes_;
  Traffic traffic_;
  LateLabels late_labels_;
};

}  // namespace gpserve::server
