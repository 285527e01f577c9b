// The calls that read any number of rows and give one verdict on them.

#include <algorithm>
#include <map>
#include <memory>
#include <type_traits>
#include <vector>

#include "core/data/errors.h"
#include "files/plans.h"
#include "server/report/page.h"
#include "server/rpc/redaction.h"
#include "server/rpc/replies.h"
#include "server/rpc/requests.h"
#include "server/rpc/service.h"

namespace gpserve::server {
namespace {

template <typename Judge>
absl::Status AddRows(v1::Table& rows, Judge& judge) {
  // Only a total has a use for rows without columns, which are those of a model without predictors.
  if (rows.columns().empty() && !std::is_same_v<Judge, Totals>) return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(const Table table, TakeTable(rows));
  return judge.Add(table);
}

// Adds the rows of the first message, and of all that follow it. Each gives back only its own
// memory: what the judge has borrowed stays charged to the call.
template <typename Message, typename Judge>
absl::Status AddStream(Call& call, Message& part, Judge& judge) {
  Lease& memory = call.memory();
  size_t borrowed = 0;
  for (bool more = true; more;) {
    const size_t of_message = memory.held() - borrowed;
    GPSERVE_RETURN_IF_ERROR(AddRows(*part.mutable_chunk(), judge));
    part.clear_chunk();
    memory.Shrink(of_message);
    borrowed = memory.held();
    GPSERVE_ASSIGN_OR_RETURN(more, call.Read(part));
  }
  return absl::OkStatus();
}

absl::Status Conclude(const LoadedModel& model, const Evaluator& evaluator,
                      v1::EvaluateResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const Evaluation evaluation, evaluator.Result());
  ToProto(model.id, *reply.mutable_model());
  ToProto(evaluation, reply);
  return absl::OkStatus();
}

// Whether each is of classes, by its name.
std::map<std::string, bool> KindsOfTargets(const v1::ModelInfo& model) {
  std::map<std::string, bool> kinds;
  for (const v1::ModelInfo* each : files::TargetsOf(model))
    kinds[each->target()] = !each->classes().empty();
  return kinds;
}

// A probability and a density are in different units, and so are their logarithms.
absl::Status CheckComparable(const v1::ModelInfo& first, const v1::ModelInfo& second) {
  const auto of_first = KindsOfTargets(first);
  const auto of_second = KindsOfTargets(second);
  if (!std::ranges::equal(of_first, of_second,
                          [](const auto& a, const auto& b) { return a.first == b.first; })) {
    return absl::FailedPreconditionError("the models have different targets, " +
                                         Quoted(first.target()) + " and " +
                                         Quoted(second.target()));
  }
  if (of_first != of_second) {
    return absl::FailedPreconditionError(
        "only one of the models is a classifier, so their losses do not compare");
  }
  if (first.options().censored() != second.options().censored()) {
    return absl::FailedPreconditionError(
        "the models differ in which rows they take as censored, so their losses do not compare");
  }
  return absl::OkStatus();
}

// The loss of a fit says little of a version whose level or spread has been corrected since.
double ClaimedLoss(const v1::ModelInfo& model) {
  const v1::CalibrationInfo& last = model.calibration();
  const bool corrected = model.has_calibration() && (last.changed() || last.slope() != 1);
  return corrected ? last.loss_after() : model.held_out_loss();
}

}  // namespace

absl::Status Service::Evaluate(Call&, v1::EvaluateRequest& request, v1::EvaluateResponse& reply) {
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(request.model()));
  GPSERVE_ASSIGN_OR_RETURN(const auto evaluator,
                           served->model->Evaluate(FromProto(request.options())));
  GPSERVE_RETURN_IF_ERROR(AddRows(*request.mutable_table(), *evaluator));
  return Conclude(*served, *evaluator, reply);
}

absl::Status Service::EvaluateStream(Call& call) {
  v1::EvaluateStreamRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(part.model()));
  GPSERVE_ASSIGN_OR_RETURN(const auto evaluator,
                           served->model->Evaluate(FromProto(part.options())));
  GPSERVE_RETURN_IF_ERROR(AddStream(call, part, *evaluator));
  v1::EvaluateStreamResponse reply;
  GPSERVE_RETURN_IF_ERROR(Conclude(*served, *evaluator, *reply.mutable_evaluation()));
  return call.Write(reply);
}

absl::Status Service::Total(Call& call) {
  v1::TotalRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(part.model()));
  std::vector<std::string> dates;
  bool has_amounts = false;
  for (const v1::ModelInfo* each : files::TargetsOf(served->info)) {
    if (files::IsGiven(each->target(), part.given())) continue;
    if (each->target_format() == v1::CELL_FORMAT_DATE) {
      dates.push_back(each->target());
    } else if (each->classes().empty()) {
      has_amounts = true;
    }
  }
  if (!dates.empty() && !has_amounts)
    return absl::FailedPreconditionError(Quoted(dates.front()) +
                                         " holds dates, which have no total");
  Totals totals(*served->model, FromProto(part));
  GPSERVE_RETURN_IF_ERROR(AddStream(call, part, totals));
  GPSERVE_ASSIGN_OR_RETURN(TotalAnswer answer, totals.Result());
  std::erase_if(answer.totals.targets, [&](const TargetAnswer& each) {
    return std::ranges::count(dates, each.target) > 0;
  });
  v1::TotalResponse reply;
  ToProto(served->id, *reply.mutable_model());
  ToProto(answer, reply);
  return call.Write(reply);
}

absl::Status Service::Monitor(Call& call) {
  v1::MonitorRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(part.model()));
  if (!served->info.targets().empty() && !part.options().target().empty())
    return absl::InvalidArgumentError(
        "the server records the joint loss of all the targets; leave target out");
  GPSERVE_ASSIGN_OR_RETURN(const auto evaluator,
                           served->model->Evaluate(FromProto(part.options())));
  GPSERVE_RETURN_IF_ERROR(AddStream(call, part, *evaluator));
  GPSERVE_ASSIGN_OR_RETURN(const Evaluation evaluation, evaluator->Result());
  if (call.Abandoned()) return absl::CancelledError("the call was cancelled, and recorded nothing");
  v1::MonitorResponse reply;
  ToProto(served->id, *reply.mutable_evaluation()->mutable_model());
  ToProto(evaluation, *reply.mutable_evaluation());
  ToProto(late_labels_.Record(served->id, ClaimedLoss(served->info), evaluation),
          *reply.mutable_recent());
  return call.Write(reply);
}

absl::Status Service::Compare(Call& call) {
  v1::CompareRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle first, registry_.Acquire(part.first()));
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle second, registry_.Acquire(part.second()));
  GPSERVE_RETURN_IF_ERROR(CheckComparable(first->info, second->info));
  const v1::Score score = part.score();
  Comparison comparison(*first->model, *second->model);
  GPSERVE_RETURN_IF_ERROR(AddStream(call, part, comparison));
  GPSERVE_ASSIGN_OR_RETURN(const Difference difference, comparison.Result());
  if (score == v1::SCORE_CRPS && !difference.crps)
    return absl::FailedPreconditionError(
        "classes, censored rows and several targets have no CRPS; compare them by the log loss");
  v1::CompareResponse reply;
  ToProto(first->id, *reply.mutable_first());
  ToProto(second->id, *reply.mutable_second());
  ToProto(difference, score, reply);
  return call.Write(reply);
}

absl::Status Service::Drift(Call& call) {
  v1::DriftRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(part.model()));
  GPSERVE_ASSIGN_OR_RETURN(const auto monitor, served->model->WatchDrift(ColumnsOf(served->info)));
  GPSERVE_RETURN_IF_ERROR(AddStream(call, part, *monitor));
  GPSERVE_ASSIGN_OR_RETURN(const DriftReport report, monitor->Result());
  v1::DriftResponse reply;
  ToProto(served->id, *reply.mutable_model());
  ToProto(report, reply);
  return call.Write(reply);
}

absl::Status Service::Report(Call& call) {
  v1::ReportRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(part.model()));
  if (!served->info.targets().empty())
    return absl::FailedPreconditionError(
        "a report is only for a model of one target; use evaluate, explain and drift");
  LoadedModel shown = *served;
  if (!call.may_see_cells()) Redact(shown.info);
  FindingsBuilder findings_builder(shown, ColumnsOf(shown.info));
  GPSERVE_RETURN_IF_ERROR(AddStream(call, part, findings_builder));
  GPSERVE_ASSIGN_OR_RETURN(const Findings findings, findings_builder.Result());
  v1::ReportResponse reply;
  ToProto(served->id, *reply.mutable_model());
  reply.set_html(PageOf(shown, findings));
  return call.Write(reply);
}

}  // namespace gpserve::server
