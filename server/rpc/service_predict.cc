#include <algorithm>

#include "core/api/limits.h"
#include "core/data/errors.h"
#include "files/plans.h"
#include "server/rpc/replies.h"
#include "server/rpc/requests.h"
#include "server/rpc/service.h"
#include "server/rpc/service_bad_rows.h"

namespace gpserve::server {
namespace {

// An answer exists three times: in core's types, as a message, and on the wire.
constexpr size_t kAnswerCopies = 3;
// What a row costs beyond the numbers that it asked for, and a list of its own beyond those in it,
// counted in numbers.
constexpr size_t kRowOverhead = 7;
constexpr size_t kListOverhead = 20;

absl::Status ReserveAnswer(Call& call, size_t rows, size_t values_per_row,
                           size_t lists_per_row = 0) {
  const size_t per_row = kRowOverhead + values_per_row + (lists_per_row * kListOverhead);
  return call.memory().Grow(rows * per_row * sizeof(double) * kAnswerCopies);
}

size_t ListsPerRow(const DensityQuery& query) {
  return (query.grid.size() + query.grid_points > 0 ? 1 : 0) + (query.samples > 0 ? 1 : 0);
}

size_t BytesOfReasons(const Explanation& explanation) {
  size_t bytes = 0;
  for (const MainReason& reason : explanation.reasons) {
    for (const std::string& column : reason.column) bytes += sizeof(std::string) + column.size();
  }
  return bytes;
}

}  // namespace

absl::Status Service::PredictProba(Call& call, v1::PredictProbaRequest& request,
                                   v1::PredictProbaResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(request.model()));
  GPSERVE_ASSIGN_OR_RETURN(Table rows, TakeTable(*request.mutable_table()));
  ClassQuery query = FromProto(request);
  GPSERVE_RETURN_IF_ERROR(ReserveAnswer(call, RowsAskedAbout(rows, 0),
                                        ValuesPerRow(query, served->info.classes_size())));
  const auto ask = [&](const Table& good, uint64_t first_row) {
    query.first_row = first_row;
    return served->model->PredictProba(good, query);
  };
  GPSERVE_ASSIGN_OR_RETURN(const ClassAnswer answer, AskGoodRows(call, request, rows, reply, ask));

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
  GPSERVE_ASSIGN_OR_RETURN(Table rows, TakeTable(*request.mutable_table()));
  DensityQuery query = FromProto(request);
  if (request.bad_rows() == v1::BAD_ROWS_FLAG && !query.y.empty())
    return absl::InvalidArgumentError("to flag bad rows, put y in the table and set y_from_table");
  for (const v1::ModelInfo* target : files::TargetsOf(served->info)) {
    const size_t values = ValuesPerRow(query) + target->masses_size() +
                          ValuesPerRow(ClassQuery{query.band}, target->classes_size());
    GPSERVE_RETURN_IF_ERROR(
        ReserveAnswer(call, RowsAskedAbout(rows, query.y.size()), values, ListsPerRow(query)));
  }
  const auto ask = [&](const Table& good, uint64_t first_row) {
    query.first_row = first_row;
    return served->model->ConditionalDensity(good, query);
  };
  GPSERVE_ASSIGN_OR_RETURN(const DensityAnswer answer,
                           AskGoodRows(call, request, rows, reply, ask));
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
  GPSERVE_ASSIGN_OR_RETURN(Table rows, TakeTable(*request.mutable_table()));
  GPSERVE_RETURN_IF_ERROR(ReserveAnswer(
      call, std::min(RowsAskedAbout(rows, 0), limits::kExplainedRows),
      served->info.columns_size() * files::TargetsOf(served->info).size(), /*lists_per_row=*/1));
  ExplainQuery query = FromProto(request);
  const auto ask = [&](const Table& good, uint64_t first_row) {
    query.first_row = first_row;
    return served->model->Explain(good, query);
  };
  GPSERVE_ASSIGN_OR_RETURN(const Explanation explanation,
                           AskGoodRows(call, request, rows, reply, ask));
  size_t name_bytes = BytesOfReasons(explanation);
  for (const Explanation& target : explanation.targets) name_bytes += BytesOfReasons(target);
  GPSERVE_RETURN_IF_ERROR(call.memory().Grow(kAnswerCopies * name_bytes));
  ToProto(served->id, *reply.mutable_model());
  ToProto(explanation, served->info, reply);
  return absl::OkStatus();
}

absl::Status Service::Suggest(Call&, v1::SuggestRequest& request, v1::SuggestResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(request.model()));
  GPSERVE_ASSIGN_OR_RETURN(const Table candidates, TakeTable(*request.mutable_candidates()));
  GPSERVE_ASSIGN_OR_RETURN(const Table pending, TakeTable(*request.mutable_pending()));
  SuggestQuery query = FromProto(request);
  query.pending = pending.columns();
  query.pending_notation = pending.notation();
  GPSERVE_ASSIGN_OR_RETURN(const SuggestAnswer answer, served->model->Suggest(candidates, query));
  ToProto(served->id, *reply.mutable_model());
  ToProto(answer, reply);
  return absl::OkStatus();
}

}  // namespace gpserve::server
