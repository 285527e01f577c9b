#include <chrono>
#include <optional>
#include <utility>

#include "core/data/errors.h"
#include "core/fit/fit.h"
#include "server/base/log.h"
#include "server/rpc/replies.h"
#include "server/rpc/requests.h"
#include "server/rpc/service.h"

namespace gpserve::server {
namespace {

constexpr size_t kLongestRequestId = 256;

// Checks what can be checked before the table arrives, and takes a place in the queue.
absl::Status Admit(const v1::FitRequest& request, Lease& place) {
  GPSERVE_RETURN_IF_ERROR(CheckName(request.name()));
  GPSERVE_RETURN_IF_ERROR(
      CheckLimit("bytes of request_id", request.request_id().size(), kLongestRequestId));
  return place.Grow(1);
}

// Joins the rows of the first message and of all that follow.
absl::StatusOr<Table> ReceiveTable(Call& call, v1::FitStreamRequest& first) {
  GPSERVE_ASSIGN_OR_RETURN(Table table, TakeTable(*first.mutable_fit()->mutable_table()));
  v1::FitStreamRequest part;
  part.mutable_chunk()->Swap(first.mutable_chunk());
  for (bool more = true; more;) {
    if (part.has_fit()) {
      return absl::InvalidArgumentError("only the first message of the stream may have `fit`");
    }
    GPSERVE_ASSIGN_OR_RETURN(Table chunk, TakeTable(*part.mutable_chunk()));
    GPSERVE_RETURN_IF_ERROR(table.Append(std::move(chunk)));
    GPSERVE_ASSIGN_OR_RETURN(more, call.Read(part));
  }
  return table;
}

// Tells the client of progress, ten times a second at most. The first report is always sent: only a
// write shows for certain that the client ended its stream, and was not cut off halfway.
class ProgressReporter {
 public:
  explicit ProgressReporter(Call& call) : call_(call) {}

  bool operator()(const Progress& progress) {
    if (call_.Abandoned()) return false;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_report_ || progress == reported_) return true;
    next_report_ = now + std::chrono::milliseconds(100);
    reported_ = progress;
    v1::FitStreamResponse reply;
    reply.mutable_progress()->set_fraction(progress.fraction);
    reply.mutable_progress()->set_stage(progress.stage);
    return call_.Write(reply).ok();
  }

 private:
  Call& call_;
  std::optional<Progress> reported_;
  std::chrono::steady_clock::time_point next_report_;
};

absl::StatusOr<ModelFile> FitToFile(const v1::FitRequest& request, const Table& table,
                                    const FitResources& resources) {
  Log(Level::kInfo, "fit_started",
      {{"model", request.name()}, {"rows", table.rows()}, {"columns", table.columns().size()}});
  GPSERVE_ASSIGN_OR_RETURN(const Fitted fitted,
                           Fit(table, request.target(), FromProto(request.options()), resources));
  ModelFile file;
  ToProto(fitted.summary, *file.description.mutable_info());
  *file.description.mutable_info()->mutable_stated_options() = request.options();
  file.description.DiscardUnknownFields();
  file.description.set_request_id(request.request_id());
  file.parameters = fitted.model->Save();
  return file;
}

}  // namespace

absl::Status Service::Fit(Call& call, v1::FitRequest& request, v1::FitResponse& reply) {
  Lease place(fits_.places());
  GPSERVE_RETURN_IF_ERROR(Admit(request, place));
  GPSERVE_ASSIGN_OR_RETURN(const Table table, TakeTable(*request.mutable_table()));
  GPSERVE_ASSIGN_OR_RETURN(
      *reply.mutable_model(),
      FitAndStore(request, table, [&](const Progress&) { return !call.Abandoned(); }));
  return absl::OkStatus();
}

absl::Status Service::FitStream(Call& call) {
  v1::FitStreamRequest first;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(first));
  if (!first.has_fit()) {
    return absl::InvalidArgumentError("the first message of the stream must have `fit`");
  }
  Lease place(fits_.places());
  GPSERVE_RETURN_IF_ERROR(Admit(first.fit(), place));
  GPSERVE_ASSIGN_OR_RETURN(const Table table, ReceiveTable(call, first));
  v1::FitStreamResponse reply;
  GPSERVE_ASSIGN_OR_RETURN(*reply.mutable_model(),
                           FitAndStore(first.fit(), table, ProgressReporter(call)));
  return call.Write(reply);
}

absl::StatusOr<v1::ModelInfo> Service::FitAndStore(const v1::FitRequest& request,
                                                   const Table& table,
                                                   const FitQueue::Watcher& watcher) {
  GPSERVE_ASSIGN_OR_RETURN(auto info, registry_.FindRequest(request.name(), request.request_id()));
  const auto job = [&](const FitResources& resources) {
    // The first attempt may have ended while this one waited behind it.
    GPSERVE_ASSIGN_OR_RETURN(info, registry_.FindRequest(request.name(), request.request_id()));
    if (info) return absl::OkStatus();
    GPSERVE_ASSIGN_OR_RETURN(ModelFile file, FitToFile(request, table, resources));
    const auto wanted = [&] { return resources.progress(1, "storing"); };
    GPSERVE_ASSIGN_OR_RETURN(info, registry_.Add(request.name(), std::move(file), wanted));
    return absl::OkStatus();
  };
  if (!info) GPSERVE_RETURN_IF_ERROR(fits_.Run(job, watcher));
  return *std::move(info);
}

}  // namespace gpserve::server
