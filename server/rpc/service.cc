#include "server/rpc/service.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/base/leasing_supervisor.h"
#include "server/rpc/redaction.h"
#include "server/rpc/replies.h"

namespace gpserve::server {
namespace {

constexpr size_t kChangesBesideFits = 64;
constexpr size_t kDefaultPageSize = 100;
constexpr size_t kLargestPageSize = 1'000;
constexpr size_t kExportChunkBytes = 1 << 20;

// Ends a call's work in core when its client has gone, and charges that work to the call.
Route Supervised(Route route) {
  route.handle = [handle = std::move(route.handle)](Call& call) {
    const LeasingSupervisor supervisor(call.memory(), [&] { return call.Abandoned(); });
    return handle(call);
  };
  return route;
}

// A bad file that a client sends is the client's mistake, not damage to the store.
absl::Status BlameUpload(const absl::Status& error) {
  if (!absl::IsDataLoss(error)) return error;
  return Failure(Reason::kInvalidModelFile, std::string(error.message()) + "; export it again");
}

}  // namespace

Service::Service(Registry& registry, FitQueue& fits, const CallLimits& limits)
    : registry_(registry),
      fits_(fits),
      queries_{{limits.queries, "calls in progress (--max-calls)"},
               {limits.query_bytes, "bytes for requests and replies (--memory-mb)"}},
      changes_{
          {fits.places().limit() + kChangesBesideFits, "changes in progress (--max-waiting-fits)"},
          {limits.upload_bytes, "bytes for tables and imports (--memory-mb)"}} {}

std::vector<Route> Service::Routes() {
  const auto lane = [this](Right right) -> Lane& {
    return right == Right::kChange ? changes_ : queries_;
  };
  const auto unary = [&](const char* method, Right right, auto answer) {
    return Supervised({kName, method, right, lane(right), false, Unary(this, answer)});
  };
  const auto stream = [&](const char* method, Right right, auto handle) {
    return Supervised({kName, method, right, lane(right), true, std::bind_front(handle, this)});
  };
  return {
      unary("Fit", Right::kChange, &Service::Fit),
      stream("FitStream", Right::kChange, &Service::FitStream),
      stream("Update", Right::kChange, &Service::Update),
      stream("Calibrate", Right::kChange, &Service::Calibrate),
      stream("Backtest", Right::kChange, &Service::Backtest),
      unary("PredictProba", Right::kPredict, &Service::PredictProba),
      unary("ConditionalDensity", Right::kPredict, &Service::ConditionalDensity),
      stream("Total", Right::kPredict, &Service::Total),
      unary("ReadTable", Right::kPredict, &Service::ReadTable),
      stream("ReadFile", Right::kPredict, &Service::ReadFile),
      unary("Evaluate", Right::kPredict, &Service::Evaluate),
      stream("EvaluateStream", Right::kPredict, &Service::EvaluateStream),
      stream("Monitor", Right::kMonitor, &Service::Monitor),
      stream("Compare", Right::kPredict, &Service::Compare),
      stream("Drift", Right::kPredict, &Service::Drift),
      stream("Report", Right::kPredict, &Service::Report),
      unary("Explain", Right::kPredict, &Service::Explain),
      unary("Suggest", Right::kPredict, &Service::Suggest),
      unary("GetModel", Right::kPredict, &Service::GetModel),
      unary("ListModels", Right::kPredict, &Service::ListModels),
      unary("ListVersions", Right::kPredict, &Service::ListVersions),
      unary("DeleteModel", Right::kChange, &Service::DeleteModel),
      unary("SetAlias", Right::kChange, &Service::SetAlias),
      stream("ExportModel", Right::kExport, &Service::ExportModel),
      stream("ImportModel", Right::kChange, &Service::ImportModel),
  };
}

absl::Status Service::GetModel(Call& call, v1::GetModelRequest& request,
                               v1::GetModelResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(*reply.mutable_model(), registry_.DescribePromptly(request.model()));
  if (!call.may_see_cells()) Redact(*reply.mutable_model());
  return absl::OkStatus();
}

absl::Status Service::ListModels(Call&, v1::ListModelsRequest& request,
                                 v1::ListModelsResponse& reply) {
  if (!request.page_token().empty() && !CheckName(request.page_token()).ok()) {
    return absl::InvalidArgumentError("page_token must be the next_page_token of the page before");
  }
  const size_t asked = request.page_size() == 0 ? kDefaultPageSize : request.page_size();
  GPSERVE_ASSIGN_OR_RETURN(reply,
                           registry_.List(request.page_token(), std::min(asked, kLargestPageSize)));
  return absl::OkStatus();
}

absl::Status Service::ListVersions(Call& call, v1::ListVersionsRequest& request,
                                   v1::ListVersionsResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(reply, registry_.Versions(request.name(), kLargestPageSize));
  for (v1::ModelInfo& version : *reply.mutable_versions()) {
    // The warning of an unreadable version, which has no target, says why it is so.
    if (!call.may_see_cells() && !version.target().empty()) Redact(version);
  }
  return absl::OkStatus();
}

absl::Status Service::DeleteModel(Call&, v1::DeleteModelRequest& request,
                                  v1::DeleteModelResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const auto versions, registry_.Delete(request.model()));
  late_labels_.Forget(request.model().substr(0, request.model().find('@')), versions);
  reply.mutable_versions()->Add(versions.begin(), versions.end());
  return absl::OkStatus();
}

absl::Status Service::SetAlias(Call&, v1::SetAliasRequest& request, v1::SetAliasResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const AliasChange change,
                           request.remove()
                               ? registry_.RemoveAlias(request.model(), request.alias())
                               : registry_.SetAlias(request.model(), request.alias()));
  ToProto(change.now, *reply.mutable_model());
  reply.set_previous_version(change.previous_version);
  return absl::OkStatus();
}

absl::Status Service::ExportModel(Call& call) {
  v1::ExportModelRequest request;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(request));
  GPSERVE_ASSIGN_OR_RETURN(const StoredFile stored, registry_.Export(request.model()));
  v1::ExportModelResponse part;
  ToProto(stored.id, *part.mutable_model());
  for (size_t offset = 0;; offset += kExportChunkBytes) {
    GPSERVE_ASSIGN_OR_RETURN(*part.mutable_data(), stored.file.Read(offset, kExportChunkBytes));
    if (part.data().empty()) return absl::OkStatus();
    GPSERVE_RETURN_IF_ERROR(call.Write(part));
    part.clear_model();
  }
}

absl::Status Service::ImportModel(Call& call) {
  v1::ImportModelRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  const std::string name = part.name();
  GPSERVE_RETURN_IF_ERROR(CheckName(name));
  std::string bytes;
  for (bool more = true; more;) {
    bytes += part.data();
    GPSERVE_ASSIGN_OR_RETURN(more, call.Read(part));
  }
  absl::StatusOr<ModelFile> file = DecodeModelFile(std::exchange(bytes, {}), call.memory());
  GPSERVE_RETURN_IF_ERROR(BlameUpload(file.status()));
  file->description.clear_request_id();  // It belongs to the fit of another name or store.
  file->description.DiscardUnknownFields();

  auto info = registry_.Add(name, *std::move(file), [&] { return !call.Abandoned(); });
  GPSERVE_RETURN_IF_ERROR(BlameUpload(info.status()));
  v1::ImportModelResponse reply;
  *reply.mutable_model() = *std::move(info);
  return call.Write(reply);
}

}  // namespace gpserve::server
