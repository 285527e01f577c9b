#include "server/http/csv.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "files/answers.h"
#include "files/plans.h"
#include "server/http/json_request.h"
#include "server/http/query_string.h"
#include "server/rpc/service_files.h"

namespace gpserve::server {
namespace {

using google::protobuf::Message;

constexpr const char* kWorkbookType =
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
constexpr size_t kBodyBlock = 64 << 10;
// In a batch and in the whole table with its room to grow, and then in core's types.
constexpr size_t kCopiesOfATable = 3;
// As text with room to grow, and in two sheets, for each byte of the reply.
constexpr size_t kCopiesOfAnAnswer = 8;

std::string LowerHeader(const Exchange& exchange, std::string_view name) {
  return absl::AsciiStrToLower(std::string(exchange.Header(name)));
}

// The charset of the body, unless it is the usual one.
std::string StatedCharset(const Exchange& exchange) {
  const std::string header = LowerHeader(exchange, "Content-Type");
  for (absl::string_view part : absl::StrSplit(header, ';')) {
    part = absl::StripAsciiWhitespace(part);
    if (!absl::ConsumePrefix(&part, "charset=")) continue;
    part = absl::StripSuffix(absl::StripPrefix(part, "\""), "\"");
    if (part != "utf-8") return std::string(part);
  }
  return "";
}

// The request as this type, or null. Protobuf's own cast has changed its name between releases.
template <typename Wanted, typename Given>
Wanted* OfType(Given* message) {
  const bool is_one = message != nullptr && message->GetDescriptor() == Wanted::descriptor();
  return is_one ? static_cast<Wanted*>(message) : nullptr;
}

std::string TextField(const Message* message, const char* name) {
  const auto* field =
      message != nullptr ? message->GetDescriptor()->FindFieldByName(name) : nullptr;
  return field != nullptr ? message->GetReflection()->GetString(*message, field) : "";
}

bool AsksForCurves(const v1::ConditionalDensityRequest& request) {
  return request.grid_size() + request.grid_points() > 0;
}

// A request whose table is a file, and whose other fields are in its address.
class FileRequest {
 public:
  explicit FileRequest(Message& request) : request_(request) {
    const auto* field = request.GetDescriptor()->FindFieldByName("options");
    if (field != nullptr) options_ = request.GetReflection()->MutableMessage(&request, field);
  }

  absl::Status ReadHead(const Exchange& exchange, Registry& registry) {
    std::vector<Message*> messages = {&request_, options_, &notation_, &format_};
    std::erase(messages, nullptr);
    GPSERVE_RETURN_IF_ERROR(ReadQueryString(exchange.query(), messages, keep_));
    if (!keep_.empty() && !(answers_by_row() && WantsCsv(exchange)))
      return absl::InvalidArgumentError(
          "keep adds columns to an answer in CSV, and this answer is JSON; leave it out");
    if (format_.encoding().empty()) format_.set_encoding(StatedCharset(exchange));
    const std::string reference = TextField(&request_, "model") + TextField(&request_, "first") +
                                  TextField(&request_, "like");
    if (answers_by_row()) {  // Describe would wait for the store.
      GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry.Acquire(reference));
      model_ = served->info;
    } else if (!reference.empty() || fit_options() == nullptr) {
      GPSERVE_ASSIGN_OR_RETURN(model_, registry.Describe(reference));
    }
    if (fit_options() != nullptr) TakeTargets();
    if (model_.target().empty())
      return absl::InvalidArgumentError("name the target in the address, as in ?name=m&target=y");
    if (density() != nullptr && !density()->y().empty())
      return absl::InvalidArgumentError("give y as a column of the file, named as the target is");
    format_.set_bad_rows(BadRowsWanted());
    return absl::OkStatus();
  }

  absl::StatusOr<files::Sheet> ReadRows(std::unique_ptr<files::Input> input, Call& call) {
    files::RowReader reader(std::move(input), format_, files::ColumnNames(model_));
    files::AllowCategories(model_, reader);
    keep_ = reader.Resolve(keep_);
    files::BatchReader batches = BatchesOf(reader);
    auto& table = static_cast<v1::Table&>(
        *request_.GetReflection()->MutableMessage(&request_, MainTable(*request_.GetDescriptor())));
    while (std::optional<files::Batch> batch = batches.Next()) {
      const size_t before = TextCells(table) + TextCells(batch->table);
      GPSERVE_RETURN_IF_ERROR(call.memory().Grow(kCopiesOfATable * batch->table.SpaceUsedLong()));
      files::AppendRows(table, std::move(batch->table));
      // A column that has turned into text takes more room.
      GPSERVE_RETURN_IF_ERROR(
          call.memory().Grow(kCopiesOfATable * sizeof(std::string) * (TextCells(table) - before)));
    }
    if (density() != nullptr && !AsksForCurves(*density()) &&
        files::HasObservedTarget(*density(), model_, reader))
      density()->set_y_from_table(true);
    files::Sheet kept;
    for (auto name = keep_.begin(); name != keep_.end(); ++name) {
      const auto column = std::ranges::find(table.columns(), *name, &v1::Column::name);
      if (column != table.columns().end() && std::find(keep_.begin(), name, *name) == name)
        kept.Add(*name, column->text());
    }
    return kept;
  }

 private:
  static size_t TextCells(const v1::Table& table) {
    size_t cells = 0;
    for (const v1::Column& column : table.columns()) cells += column.text_size();
    return cells;
  }

  // Any that a fit or a backtest names replace those of the model that it is like.
  void TakeTargets() {
    v1::FitRequest named;
    if (const auto* fit = OfType<v1::FitRequest>(&request_))
      *named.mutable_targets() = fit->targets();
    named.set_target(TextField(&request_, "target"));
    const std::vector<std::string> names = files::TargetsOf(named, model_);
    model_.clear_targets();
    for (const std::string& name : names) model_.add_targets()->set_target(name);
    model_.set_target(names.front());
  }

  v1::FitOptions* fit_options() const { return OfType<v1::FitOptions>(options_); }
  v1::ConditionalDensityRequest* density() const {
    return OfType<v1::ConditionalDensityRequest>(&request_);
  }
  bool is_update() const { return OfType<v1::UpdateRequest>(&request_) != nullptr; }
  bool answers_by_row() const {
    return density() != nullptr || OfType<v1::PredictProbaRequest>(&request_) != nullptr ||
           OfType<v1::ExplainRequest>(&request_) != nullptr;
  }

  v1::BadRows BadRowsWanted() const {
    if (fit_options() != nullptr) return files::BadRowsOfFit(*fit_options(), model_);
    if (is_update()) return model_.stated_options().bad_rows();
    const auto* field = request_.GetDescriptor()->FindFieldByName("bad_rows");
    return field == nullptr
               ? v1::BAD_ROWS_ERROR
               : static_cast<v1::BadRows>(request_.GetReflection()->GetEnumValue(request_, field));
  }

  files::BatchReader BatchesOf(files::RowReader& reader) {
    if (fit_options() != nullptr)
      return files::BatchesForFit(reader, files::TargetsOf({}, model_), *fit_options(), model_,
                                  notation_);
    if (is_update()) return files::BatchesForUpdate(reader, model_, notation_);
    // Whichever other columns the method needs, it can read them as text.
    std::vector<files::Packing> packings(reader.header().size(), files::Packing::kText);
    for (const auto& [name, packing] : files::PredictorPlans(model_, reader))
      packings[reader.IndexOf(name)] = packing;
    for (const std::string& name : keep_) packings[reader.IndexOf(name)] = files::Packing::kText;
    return {reader, files::NamedColumns(reader, packings), notation_};
  }

  Message& request_;
  Message* options_ = nullptr;
  v1::Notation notation_;
  v1::FileFormat format_;
  std::vector<std::string> keep_;
  v1::ModelInfo model_;  // that is asked, or that a fit is like
};

template <typename Request, typename Reply>
absl::StatusOr<std::string> Tabulated(const Message& request, const Reply& reply, files::Sheet kept,
                                      Registry& registry) {
  const std::string version = reply.model().name() + "@" + std::to_string(reply.model().version());
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry.Acquire(version));
  return files::Tabulate(served->info, static_cast<const Request&>(request), reply, std::move(kept))
      .Render(files::Format::kCsv, /*first=*/true);
}

}  // namespace

bool SendsFile(const Exchange& exchange) {
  const std::string header = LowerHeader(exchange, "Content-Type");
  const absl::string_view type =
      absl::StripAsciiWhitespace(absl::string_view(header).substr(0, header.find(';')));
  return type == "text/csv" || type == "text/tab-separated-values" || type == kWorkbookType;
}

bool WantsCsv(const Exchange& exchange) {
  const std::string accepted = LowerHeader(exchange, "Accept");
  const size_t csv = accepted.find("text/csv");
  const size_t json = accepted.find("application/json");
  return csv == json ? SendsFile(exchange) : csv < json;
}

absl::StatusOr<files::Sheet> ReadFileRequest(std::string_view body, const Exchange& exchange,
                                             Registry& registry, Call& call, Message& request,
                                             std::vector<std::string>& notes) {
  request.Clear();
  if (MainTable(*request.GetDescriptor()) == nullptr ||
      OfType<v1::FitStreamRequest>(&request) != nullptr)
    return absl::InvalidArgumentError("this method takes no file; send it JSON");
  FileRequest reader(request);
  GPSERVE_RETURN_IF_ERROR(reader.ReadHead(exchange, registry));
  const auto source = [&](std::string& bytes) {
    bytes += body.substr(0, kBodyBlock);
    body.remove_prefix(std::min(kBodyBlock, body.size()));
    return absl::OkStatus();
  };
  absl::StatusOr<files::Sheet> kept;
  GPSERVE_RETURN_IF_ERROR(WhileReading([&] {
    kept = reader.ReadRows(std::make_unique<SentFile>("the body", call, source, notes), call);
    return kept.status();
  }));
  return kept;
}

void AskForCsv(Message& request) {
  auto* density = OfType<v1::ConditionalDensityRequest>(&request);
  if (density != nullptr && !AsksForCurves(*density)) files::AskForDefaults(*density);
}

absl::StatusOr<std::string> ToCsv(const Message& request, const Message& reply, files::Sheet kept,
                                  Registry& registry, Call& call) {
  GPSERVE_RETURN_IF_ERROR(call.memory().Grow(kCopiesOfAnAnswer * reply.ByteSizeLong()));
  if (const auto* classes = OfType<const v1::PredictProbaResponse>(&reply))
    return Tabulated<v1::PredictProbaRequest>(request, *classes, std::move(kept), registry);
  if (const auto* effects = OfType<const v1::ExplainResponse>(&reply))
    return Tabulated<v1::ExplainRequest>(request, *effects, std::move(kept), registry);
  const auto& density = static_cast<const v1::ConditionalDensityResponse&>(reply);
  // Each point of a curve repeats the kept cells of its row.
  size_t points = 0;
  for (const v1::DensityValues& curve : density.curves())
    points = std::max<size_t>(points, curve.y_size());
  GPSERVE_RETURN_IF_ERROR(call.memory().Grow(kCopiesOfATable * points * kept.Bytes()));
  return Tabulated<v1::ConditionalDensityRequest>(request, density, std::move(kept), registry);
}

}  // namespace gpserve::server
