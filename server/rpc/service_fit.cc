#include <chrono>
#include <optional>
#include <utility>

#include "core/data/errors.h"
#include "core/fit/backtest.h"
#include "core/fit/fit.h"
#include "files/plans.h"
#include "server/base/log.h"
#include "server/rpc/replies.h"
#include "server/rpc/requests.h"
#include "server/rpc/service.h"
#include "server/rpc/service_bad_rows.h"

namespace gpserve::server {
namespace {

constexpr size_t kLongestRequestId = 256;

// Checks what can be checked before the table arrives, and takes a place in the queue.
absl::Status Admit(const std::string& name, const std::string& request_id, Lease& place) {
  GPSERVE_RETURN_IF_ERROR(CheckName(name));
  GPSERVE_RETURN_IF_ERROR(CheckLimit("bytes of request_id", request_id.size(), kLongestRequestId));
  return place.Grow(1);
}

size_t NumericColumns(const Table& table) {
  return static_cast<size_t>(std::ranges::count(table.columns(), false, &Column::is_text));
}

// Joins the rows of a message, and of all that follow it, to a table. Any that were bad in their
// file are added to `known`.
template <typename Message>
absl::Status ReceiveRows(Call& call, Message& part, Table& table, BadRowList* known = nullptr) {
  for (bool more = true; more;) {
    if constexpr (requires { part.has_fit(); }) {
      if (part.has_fit())
        return absl::InvalidArgumentError("only the first message of the stream may have `fit`");
    }
    for (v1::BadRow& bad : *part.mutable_chunk()->mutable_bad_rows()) {
      bad.set_row(bad.row() + table.rows());
      if (known != nullptr) known->Add(std::move(bad));
    }
    GPSERVE_ASSIGN_OR_RETURN(Table chunk, TakeTable(*part.mutable_chunk()));
    const size_t numeric = NumericColumns(table);
    GPSERVE_RETURN_IF_ERROR(table.Append(std::move(chunk)));
    // A column that has turned into text takes more room than it was charged for.
    GPSERVE_RETURN_IF_ERROR(call.memory().Grow(
        (numeric - std::min(numeric, NumericColumns(table))) * table.rows() * sizeof(std::string)));
    GPSERVE_ASSIGN_OR_RETURN(more, call.Read(part));
  }
  return absl::OkStatus();
}

// Tells the client of progress, ten times a second at most. The first report is always sent: only a
// write shows for certain that the client ended its stream, and was not cut off halfway.
template <typename Event>
class ProgressReporter {
 public:
  explicit ProgressReporter(Call& call) : call_(call) {}

  bool operator()(const Progress& progress) {
    if (call_.Abandoned()) return false;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_report_ || progress == reported_) return true;
    next_report_ = now + std::chrono::milliseconds(100);
    reported_ = progress;
    Event reply;
    reply.mutable_progress()->set_fraction(progress.fraction);
    reply.mutable_progress()->set_stage(progress.stage);
    return call_.Write(reply).ok();
  }

 private:
  Call& call_;
  std::optional<Progress> reported_;
  std::chrono::steady_clock::time_point next_report_;
};

ModelFile FileOf(const Fitted& fitted, const v1::FitOptions& stated, const v1::Notation& notation,
                 size_t skipped_rows) {
  ModelFile file;
  v1::ModelInfo& info = *file.description.mutable_info();
  ToProto(fitted.summary, info);
  info.set_skipped_rows(skipped_rows);
  *info.mutable_stated_options() = stated;
  if (notation.ByteSizeLong() > 0) *info.mutable_notation() = notation;
  file.description.DiscardUnknownFields();
  file.parameters = fitted.model->Save();
  return file;
}

// The version that must still be the latest when its successor is stored, or 0. The successor has
// only the rows of `earlier`, so building on an old version takes a number that was stated on
// purpose.
uint32_t MustBeLatest(const LoadedModel& earlier, const std::string& reference,
                      bool only_if_latest) {
  const Reference stated = ParseReference(reference).value_or(Reference());
  const bool guards_rows =
      earlier.info.options().updatable() && (stated.version == 0 || only_if_latest);
  return guards_rows || stated.names_only_the_model() ? earlier.id.version : 0;
}

template <typename Message>
void LayOver(const Message& earlier, Message& stated) {
  Message merged = earlier;
  merged.MergeFrom(stated);
  stated = merged;
}

}  // namespace

absl::Status Service::Inherit(v1::FitRequest& request) {
  if (request.like().empty()) return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(const v1::ModelInfo model, registry_.Describe(request.like()));
  if (!model.has_stated_options())
    return absl::FailedPreconditionError(
        request.like() +
        " was stored without the options that it was given; describe it, and state them");
  v1::FitOptions inherited = model.stated_options();
  // Other lists are added to, but one more column here would split the groups that were asked for.
  if (!request.options().group().empty() || !request.options().groups().empty()) {
    inherited.clear_group();
    inherited.clear_groups();
  }
  LayOver(inherited, *request.mutable_options());
  LayOver(model.notation(), *request.mutable_table()->mutable_notation());
  if (request.target().empty() && request.targets().empty()) {
    for (const v1::ModelInfo* each : files::TargetsOf(model)) request.add_targets(each->target());
  }
  return absl::OkStatus();
}

absl::Status Service::Fit(Call& call, v1::FitRequest& request, v1::FitResponse& reply) {
  Lease place(fits_.places());
  GPSERVE_RETURN_IF_ERROR(Admit(request.name(), request.request_id(), place));
  GPSERVE_RETURN_IF_ERROR(Inherit(request));
  GPSERVE_RETURN_IF_ERROR(ReserveToSkip(request.options(), call));
  GPSERVE_ASSIGN_OR_RETURN(Table table, TakeTable(*request.mutable_table()));
  GPSERVE_ASSIGN_OR_RETURN(
      *reply.mutable_model(),
      FitAndStore(request, std::move(table), [&](const Progress&) { return !call.Abandoned(); }));
  return absl::OkStatus();
}

absl::Status Service::FitStream(Call& call) {
  v1::FitStreamRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  if (!part.has_fit())
    return absl::InvalidArgumentError("the first message of the stream must have `fit`");
  v1::FitRequest request = std::move(*part.mutable_fit());
  part.clear_fit();
  Lease place(fits_.places());
  GPSERVE_RETURN_IF_ERROR(Admit(request.name(), request.request_id(), place));
  // The first rows may come with the request, beside it, or after it.
  if (request.table().columns().empty() && part.chunk().columns().empty()) {
    GPSERVE_RETURN_IF_ERROR(call.Read(part).status());
  }
  if (!request.table().has_notation())
    *request.mutable_table()->mutable_notation() = part.chunk().notation();
  GPSERVE_RETURN_IF_ERROR(Inherit(request));
  *part.mutable_chunk()->mutable_notation() = request.table().notation();
  GPSERVE_ASSIGN_OR_RETURN(Table table, TakeTable(*request.mutable_table()));
  GPSERVE_RETURN_IF_ERROR(
      ReceiveRows(call, part, table, request.mutable_table()->mutable_bad_rows()));
  GPSERVE_RETURN_IF_ERROR(ReserveToSkip(request.options(), call));
  v1::FitStreamResponse reply;
  GPSERVE_ASSIGN_OR_RETURN(
      *reply.mutable_model(),
      FitAndStore(request, std::move(table), ProgressReporter<v1::FitStreamResponse>(call)));
  return call.Write(reply);
}

absl::Status Service::Update(Call& call) {
  v1::UpdateRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  const std::string reference = part.model();
  const std::string request_id = part.request_id();
  const bool only_if_latest = part.only_if_latest();
  GPSERVE_ASSIGN_OR_RETURN(const v1::ModelInfo described, registry_.Describe(reference));
  const std::string& name = described.name();
  Lease place(fits_.places());
  GPSERVE_RETURN_IF_ERROR(Admit(name, request_id, place));
  Table rows;
  BadRowList known;
  GPSERVE_RETURN_IF_ERROR(ReceiveRows(call, part, rows, &known));

  const auto update = [&](const FitResources& resources) -> absl::StatusOr<Learned> {
    GPSERVE_ASSIGN_OR_RETURN(const ModelHandle earlier, registry_.Acquire(reference));
    const v1::ModelInfo& info = earlier->info;
    const uint32_t follows = MustBeLatest(*earlier, reference, only_if_latest);
    GPSERVE_RETURN_IF_ERROR(registry_.CheckFollows(name, follows));
    Log(Level::kInfo, "update_started", {{"model", name}, {"rows", rows.rows()}});
    const auto learn = [&](Table&& good) {
      return gpserve::Update(*earlier->model, good, FromProto(info.stated_options()), resources);
    };
    size_t skipped = 0;
    GPSERVE_ASSIGN_OR_RETURN(
        const Fitted fitted,
        FitGoodRows(info.stated_options(), std::move(rows), known, skipped, learn));
    return Learned{FileOf(fitted, info.stated_options(), info.notation(), skipped), follows};
  };
  v1::UpdateResponse reply;
  GPSERVE_ASSIGN_OR_RETURN(
      *reply.mutable_model(),
      LearnOnce(name, request_id, update, ProgressReporter<v1::UpdateResponse>(call)));
  return call.Write(reply);
}

// It is about as quick as an evaluation, so it does not wait behind fits.
absl::Status Service::Calibrate(Call& call) {
  v1::CalibrateRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  const std::string reference = part.model();
  RequestSearch search{part.request_id()};
  GPSERVE_RETURN_IF_ERROR(
      CheckLimit("bytes of request_id", search.request_id.size(), kLongestRequestId));
  GPSERVE_RETURN_IF_ERROR(registry_.Describe(reference).status());  // It looks at the store afresh.
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle earlier, registry_.Acquire(reference));
  const auto& [name, version] = earlier->id;
  const uint32_t follows = MustBeLatest(*earlier, reference, part.only_if_latest());
  Table rows;
  GPSERVE_RETURN_IF_ERROR(ReceiveRows(call, part, rows));
  GPSERVE_ASSIGN_OR_RETURN(auto info, registry_.FindRequest(name, search));
  if (!info) {
    // The rows as they are read, and the model as a record and as a file.
    GPSERVE_RETURN_IF_ERROR(call.memory().Grow(call.memory().held() + (2 * earlier->bytes)));
    GPSERVE_ASSIGN_OR_RETURN(Calibrated calibrated, earlier->model->Calibrate(rows));
    ModelFile file{.description = {}, .parameters = std::move(calibrated.record)};
    file.description.set_request_id(search.request_id);
    v1::ModelInfo& described = *file.description.mutable_info() = earlier->info;
    ToProto(calibrated.summary, *described.mutable_calibration());
    described.mutable_calibration()->set_from_version(version);
    const auto wanted = [&] { return !call.Abandoned(); };
    GPSERVE_ASSIGN_OR_RETURN(info, registry_.Add(name, std::move(file), wanted, follows, search));
  }
  v1::CalibrateResponse reply;
  *reply.mutable_model() = *std::move(info);
  return call.Write(reply);
}

absl::Status Service::Backtest(Call& call) {
  v1::BacktestRequest part;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(part));
  Lease place(fits_.places());
  GPSERVE_RETURN_IF_ERROR(place.Grow(1));
  const BacktestQuery query{part.origins(), part.horizon(),
                            part.has_season() ? std::optional(part.season()) : std::nullopt};
  v1::FitRequest fit;
  fit.set_target(part.target());
  fit.set_like(part.like());
  *fit.mutable_options() = part.options();
  if (part.chunk().columns().empty()) GPSERVE_RETURN_IF_ERROR(call.Read(part).status());
  *fit.mutable_table()->mutable_notation() = part.chunk().notation();
  GPSERVE_RETURN_IF_ERROR(Inherit(fit));
  const std::vector<std::string> targets = files::TargetsOf(fit);
  if (targets.size() > 1) return absl::InvalidArgumentError("a backtest is of one target; name it");
  *part.mutable_chunk()->mutable_notation() = fit.table().notation();
  Table table;
  GPSERVE_RETURN_IF_ERROR(ReceiveRows(call, part, table));
  // Each fit takes a copy of its rows, and each row has its scores.
  constexpr size_t kBytesOfScores = 256;
  GPSERVE_RETURN_IF_ERROR(
      call.memory().Grow(call.memory().held() + (table.rows() * kBytesOfScores)));

  v1::BacktestResponse reply;
  const auto job = [&](const FitResources& resources) {
    Log(Level::kInfo, "backtest_started",
        {{"rows", table.rows()}, {"columns", table.columns().size()}});
    GPSERVE_ASSIGN_OR_RETURN(
        const BacktestResult result,
        gpserve::Backtest(std::move(table), targets.empty() ? "" : targets.front(),
                          FromProto(fit.options()), query, resources));
    ToProto(result, *reply.mutable_result());
    return absl::OkStatus();
  };
  GPSERVE_RETURN_IF_ERROR(fits_.Run(job, ProgressReporter<v1::BacktestResponse>(call)));
  return call.Write(reply);
}

absl::StatusOr<v1::ModelInfo> Service::FitAndStore(const v1::FitRequest& request, Table table,
                                                   const FitQueue::Watcher& watcher) {
  const auto fit = [&](const FitResources& resources) -> absl::StatusOr<Learned> {
    Log(Level::kInfo, "fit_started",
        {{"model", request.name()}, {"rows", table.rows()}, {"columns", table.columns().size()}});
    const auto learn = [&](Table good) {
      return FitJoint(std::move(good), files::TargetsOf(request), FromProto(request.options()),
                      resources);
    };
    size_t skipped = 0;
    GPSERVE_ASSIGN_OR_RETURN(const Fitted fitted,
                             FitGoodRows(request.options(), std::move(table),
                                         request.table().bad_rows(), skipped, learn));
    return Learned{FileOf(fitted, request.options(), request.table().notation(), skipped)};
  };
  return LearnOnce(request.name(), request.request_id(), fit, watcher);
}

absl::StatusOr<v1::ModelInfo> Service::LearnOnce(const std::string& name,
                                                 const std::string& request_id,
                                                 const Learner& learn,
                                                 const FitQueue::Watcher& watcher) {
  RequestSearch search{request_id};
  GPSERVE_ASSIGN_OR_RETURN(auto info, registry_.FindRequest(name, search));
  const auto job = [&](const FitResources& resources) {
    // The first attempt may have ended while this one waited behind it.
    GPSERVE_ASSIGN_OR_RETURN(info, registry_.FindRequest(name, search));
    if (info) return absl::OkStatus();
    GPSERVE_ASSIGN_OR_RETURN(Learned learned, learn(resources));
    learned.file.description.set_request_id(request_id);
    const auto wanted = [&] { return resources.progress(1, "storing"); };
    GPSERVE_ASSIGN_OR_RETURN(
        info, registry_.Add(name, std::move(learned.file), wanted, learned.follows, search));
    return absl::OkStatus();
  };
  if (!info) GPSERVE_RETURN_IF_ERROR(fits_.Run(job, watcher));
  return *std::move(info);
}

}  // namespace gpserve::server
