#include <algorithm>

#include "core/api/limits.h"
#include "core/data/errors.h"
#include "server/rpc/replies.h"
#include "server/rpc/requests.h"
#include "server/rpc/service.h"

namespace gpserve::server {
namespace {

// An answer exists three times: in core's types, as a message, and on the wire.
constexpr size_t kAnswerCopies = 3;
// What a row's own list costs beyond its numbers, counted in numbers.
constexpr size_t kListOverhead = 20;

absl::Status ReserveAnswer(Call& call, size_t rows, size_t values_per_row) {
  return call.memory().Grow(rows * values_per_row * sizeof(double) * kAnswerCopies);
}

// A count that is over its own limit adds nothing here, so that core gets to name that limit.
size_t ValuesPerRow(const DensityQuery& query, const v1::ModelInfo& info) {
  const auto within = [](size_t count, size_t limit) { return count <= limit ? count : 0; };
  const size_t grid = within(std::max(query.grid.size(), query.grid_points), limits::kGridPoints);
  const size_t samples = within(query.samples, limits::kSamples);
  const size_t per_point = query.band > 0 ? 6 : 4;
  constexpr size_t kDefaultOutputs = 8;
  return kDefaultOutputs + info.masses_size() + within(query.quantiles.size(), limits::kQuantiles) +
         within(query.function_draws, limits::kFunctionDraws) +
         (query.y.empty() && !query.y_from_table ? 0 : per_point + 2) +
         (grid > 0 ? grid * per_point + kListOverhead : 0) +
         (samples > 0 ? samples + kListOverhead : 0);
}

}  // namespace

absl::Status Service::PredictProba(Call& call, v1::PredictProbaRequest& request,
                                   v1::PredictProbaResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(request.model()));
  GPSERVE_ASSIGN_OR_RETURN(Table rows, TakeTable(*request.mutable_table(), 1));
  const size_t per_class = request.band() > 0 ? 4 : 2;
  GPSERVE_RETURN_IF_ERROR(
      ReserveAnswer(call, rows.rows(), 3 + per_class * served->info.classes_size()));
  GPSERVE_ASSIGN_OR_RETURN(const ClassAnswer answer,
                           served->model->PredictProba(rows, FromProto(request)));

  size_t label_bytes = 0;
  for (const size_t index : answer.most_probable) label_bytes += answer.classes[index].label.size();
  GPSERVE_RETURN_IF_ERROR(call.memory().Grow(2 * label_bytes));
  if (!request.table().made_up()) traffic_.Record(served, std::move(rows));
  ToProto(served->id, *reply.mutable_model());
  ToProto(answer, reply);
  return absl::OkStatus();
}

absl::Status Service::ConditionalDensity(Call& call, v1::ConditionalDensityRequest& request,
                                         v1::ConditionalDensityResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(request.model()));
  GPSERVE_ASSIGN_OR_RETURN(Table rows,
                           TakeTable(*request.mutable_table(), std::max(request.y_size(), 1)));
  const DensityQuery query = FromProto(request);
  GPSERVE_RETURN_IF_ERROR(ReserveAnswer(call, rows.rows(), ValuesPerRow(query, served->info)));
  GPSERVE_ASSIGN_OR_RETURN(const DensityAnswer answer,
                           served->model->ConditionalDensity(rows, query));
  if (!request.table().made_up()) traffic_.Record(served, std::move(rows));
  ToProto(served->id, *reply.mutable_model());
  ToProto(answer, reply);
  return absl::OkStatus();
}

absl::Status Service::ReadTable(Call& call, v1::ReadTableRequest& request,
                                v1::ReadTableResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(request.model()));
  GPSERVE_RETURN_IF_ERROR(call.memory().Grow(kAnswerCopies * request.table().SpaceUsedLong()));
  GPSERVE_ASSIGN_OR_RETURN(const Table rows, TakeTable(*request.mutable_table()));
  GPSERVE_ASSIGN_OR_RETURN(const Table read, served->model->Read(rows, 0));
  ToProto(served->id, *reply.mutable_model());
  ToProto(read.columns(), *reply.mutable_table());
  reply.mutable_table()->set_row_count(read.rows());
  return absl::OkStatus();
}

absl::Status Service::Explain(Call& call, v1::ExplainRequest& request, v1::ExplainResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(request.model()));
  GPSERVE_ASSIGN_OR_RETURN(const Table rows, TakeTable(*request.mutable_table(), 1));
  GPSERVE_RETURN_IF_ERROR(ReserveAnswer(call, std::min(rows.rows(), limits::kExplainedRows),
                                        kListOverhead + served->info.columns_size()));
  GPSERVE_ASSIGN_OR_RETURN(const Explanation explanation,
                           served->model->Explain(rows, FromProto(request)));
  ToProto(served->id, *reply.mutable_model());
  ToProto(explanation, served->info, reply);
  return absl::OkStatus();
}

absl::Status Service::Suggest(Call&, v1::SuggestRequest& request, v1::SuggestResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(request.model()));
  if (!request.candidates().has_notation())
    *request.mutable_candidates()->mutable_notation() = request.pending().notation();
  GPSERVE_ASSIGN_OR_RETURN(const Table candidates, TakeTable(*request.mutable_candidates()));
  GPSERVE_ASSIGN_OR_RETURN(const Table pending, TakeTable(*request.mutable_pending()));
  SuggestQuery query = FromProto(request);
  query.pending = pending.columns();
  GPSERVE_ASSIGN_OR_RETURN(const SuggestAnswer answer, served->model->Suggest(candidates, query));
  ToProto(served->id, *reply.mutable_model());
  ToProto(answer, reply);
  return absl::OkStatus();
}

}  // namespace gpserve::server
