#include "server/rpc/service_files.h"

#include <memory>
#include <utility>

#include "files/decimal_mark.h"
#include "files/plans.h"
#include "server/rpc/service.h"

namespace gpserve::server {
namespace {

constexpr size_t kMostNotes = 20;
constexpr size_t kLongestFileName = 400;
// A cell of a batch takes at least 8 of its bytes, and is a string in the reader and in the
// message.
constexpr size_t kBytesInAPart = 256 << 10;
constexpr size_t kMemoryOfAPart = 16 * kBytesInAPart;

// Carries the call's own errors through the reader.
struct CallEnded {
  absl::Status status;
};

void EndUnless(const absl::Status& status) {
  if (!status.ok()) throw CallEnded{status};
}

// Gives the data of the first message, and then that of the others, of which it holds one at a
// time.
SentFile::Source DataOf(Call& call, std::string first) {
  return [&call, data = std::move(first), held = size_t{0}](std::string& bytes) mutable {
    for (v1::ReadFileRequest part; data.empty(); data = std::move(*part.mutable_data())) {
      call.memory().Shrink(std::exchange(held, 0));
      const size_t before = call.memory().held();
      GPSERVE_ASSIGN_OR_RETURN(const bool more, call.Read(part));
      if (!more) break;
      held = call.memory().held() - before;
    }
    bytes += std::exchange(data, {});
    return absl::OkStatus();
  };
}

absl::Status SendCells(Call& call, files::RowReader& reader, std::vector<std::string>& notes) {
  v1::ReadFileResponse reply;
  reply.set_likely_decimal_mark(files::DecimalMarkOf(reader));
  const auto plans =
      files::NamedColumns(reader, std::vector(reader.header().size(), files::Packing::kExact));
  for (const files::ColumnPlan& plan : plans)
    reply.mutable_chunk()->add_columns()->set_name(plan.name);
  if (!reader.Sample().empty()) {
    GPSERVE_RETURN_IF_ERROR(call.memory().Grow(kMemoryOfAPart));
    files::BatchReader batches(reader, plans, {});
    while (std::optional<files::Batch> batch = batches.Next(SIZE_MAX, kBytesInAPart)) {
      v1::ReadFileResponse part;
      *part.mutable_chunk() = std::move(batch->table);
      part.mutable_lines()->Assign(batch->lines.begin(), batch->lines.end());
      GPSERVE_RETURN_IF_ERROR(call.Write(part));
    }
  }
  reply.mutable_notes()->Assign(notes.begin(), notes.end());
  return call.Write(reply);
}

}  // namespace

SentFile::SentFile(std::string name, Call& call, Source source, std::vector<std::string>& notes)
    : Input(std::move(name)), call_(call), source_(std::move(source)), notes_(notes) {}

void SentFile::Note(std::string_view message) {
  if (notes_.size() < kMostNotes) notes_.emplace_back(message);
}

void SentFile::Reserve(size_t bytes) {
  EndUnless(call_.Abandoned() ? absl::CancelledError() : call_.memory().Grow(bytes));
}

void SentFile::Read(std::string& bytes) {
  EndUnless(call_.Abandoned() ? absl::CancelledError() : source_(bytes));
}

absl::Status WhileReading(absl::FunctionRef<absl::Status()> read) {
  try {
    return read();
  } catch (const CallEnded& ended) {
    return ended.status;
  } catch (const files::Failure& fault) {
    return absl::InvalidArgumentError(fault.what());
  }
}

absl::Status Service::ReadFile(Call& call) {
  v1::ReadFileRequest first;
  GPSERVE_RETURN_IF_ERROR(call.ReadFirst(first));
  v1::ModelInfo model;
  model.set_target(first.target());
  if (!first.model().empty()) {
    GPSERVE_ASSIGN_OR_RETURN(model, registry_.DescribePromptly(first.model()));
  }
  return WhileReading([&] {
    std::vector<std::string> notes;
    const std::string name = files::Printable(files::FirstBytes(first.name(), kLongestFileName));
    files::RowReader reader(
        std::make_unique<SentFile>(name.empty() ? "the file" : name, call,
                                   DataOf(call, std::move(*first.mutable_data())), notes),
        first.format(), files::ColumnNames(model));
    files::AllowCategories(model, reader);
    return SendCells(call, reader, notes);
  });
}

}  // namespace gpserve::server
