#include "server/http/http_api.h"

#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "files/answers.h"
#include "files/plans.h"
#include "google/protobuf/reflection.h"
#include "server/http/csv.h"
#include "server/http/http_error.h"
#include "server/http/json_reply.h"
#include "server/http/json_request.h"
#include "server/http/openapi.h"
#include "server/http/standard_json.h"

namespace gpserve::server {
namespace {

using google::protobuf::Message;

// Of a reply that answers row by row.
std::vector<v1::BadRow> BadRowsOf(const Message& reply) {
  const auto rows = reply.GetReflection()->GetRepeatedFieldRef<v1::BadRow>(
      reply, reply.GetDescriptor()->FindFieldByName("bad_rows"));
  return rows.empty() ? std::vector<v1::BadRow>()
                      : std::vector<v1::BadRow>(rows.begin(), rows.end());
}

// An empty list of rows names no columns, and a table without any would stand for one row. So it
// gets the model's.
absl::Status NameColumnsIfEmpty(Message& request, Registry& registry) {
  const auto& reflection = *request.GetReflection();
  const auto& type = *request.GetDescriptor();
  auto& table = static_cast<v1::Table&>(*reflection.MutableMessage(&request, MainTable(type)));
  const auto* model = type.FindFieldByName("model");
  if (model == nullptr || !table.columns().empty() || table.row_count() > 0)
    return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(const v1::ModelInfo info,
                           registry.Describe(reflection.GetString(request, model)));
  for (const std::string& name : files::ColumnNames(info)) table.add_columns()->set_name(name);
  return absl::OkStatus();
}

// CSV has no room for them.
void NoteUnseenCategories(const Outputs& outputs, std::vector<std::string>& notes) {
  constexpr size_t kMostInAHeader = 25;
  if (outputs.unseen_categories == nullptr) return;
  const std::map<std::string, uint32_t> sorted(outputs.unseen_categories->begin(),
                                               outputs.unseen_categories->end());
  for (const auto& [column, rows] : sorted) {
    if (notes.size() < kMostInAHeader) notes.push_back(files::NoteOnUnseen(column, rows));
  }
}

absl::StatusOr<std::string> RunMethod(const Route& route, Exchange& exchange, Registry& registry,
                                      HttpCall& call) {
  const bool wants_csv = WantsCsv(exchange);
  bool in_rows = SendsFile(exchange);
  const Message* asked = nullptr;  // The handler keeps it until it has replied.
  files::Sheet kept;
  std::vector<std::string> notes;
  const auto read = [&](Message& request) {
    if (SendsFile(exchange)) {
      GPSERVE_ASSIGN_OR_RETURN(const std::string body, exchange.ReadBody(call.memory()));
      GPSERVE_ASSIGN_OR_RETURN(kept,
                               ReadFileRequest(body, exchange, registry, call, request, notes));
    } else {
      GPSERVE_ASSIGN_OR_RETURN(const std::string body, call.ReadBody());
      if (!exchange.query().empty())
        return absl::InvalidArgumentError(
            "only a file takes fields in the address; with JSON, put them all in the body");
      GPSERVE_ASSIGN_OR_RETURN(in_rows, ReadJsonRequest(body, call, request));
      if (in_rows) GPSERVE_RETURN_IF_ERROR(NameColumnsIfEmpty(request, registry));
    }
    if (wants_csv) AskForCsv(request);
    asked = &request;
    return absl::OkStatus();
  };
  const auto write = [&](const Message& reply) {
    const std::optional<Outputs> outputs = in_rows || wants_csv ? OutputsOf(reply) : std::nullopt;
    if (!outputs) return ToStandardJson(reply, call);
    if (!wants_csv) return ToRows(*outputs, BadRowsOf(reply), call);
    NoteUnseenCategories(*outputs, notes);
    absl::StatusOr<std::string> csv = ToCsv(*asked, reply, std::move(kept), registry, call);
    if (csv.ok()) exchange.SetHeader("Content-Type", "text/csv; charset=utf-8");
    return csv;
  };
  absl::StatusOr<std::string> answer = call.Run(route, read, write);
  if (!notes.empty()) exchange.SetHeader("Gpserve-Notes", absl::StrJoin(notes, ". "));
  return answer;
}

// Of the characters of a reference, '@' is the only one that clients escape.
std::vector<std::string> Steps(std::string_view path) {
  return absl::StrSplit(absl::StrReplaceAll({path.data(), path.size()}, {{"%40", "@"}}), '/',
                        absl::SkipEmpty());
}

}  // namespace

HttpApi::HttpApi(const std::vector<Route>& routes, Registry& registry, Health& health, Gates& gates,
                 PagePolicy pages)
    : pages_(std::move(pages)),
      registry_(registry),
      health_(health),
      inference_(routes, registry, health, gates) {
  std::vector<const google::protobuf::MethodDescriptor*> served;
  for (const Route& route : routes) {
    const auto* method = v1::Table::descriptor()->file()->pool()->FindMethodByName(
        route.service + "." + route.method);
    // The parts of a download are all needed, and a response has room for one.
    if (route.method == "ExportModel" || route.method == "ReadFile") continue;
    served.push_back(method);
    methods_[route.method] = &gates.Add(route);
  }
  openapi_ = DescribeAsOpenApi(served);
}

void HttpApi::Handle(Exchange& exchange) const {
  // Few HTTP clients retry, so they must be off their connections before a drain ends.
  if (!health_.serving()) exchange.CloseAfterwards();
  if (const absl::Status status = Dispatch(exchange); !status.ok())
    RespondWithError(exchange, status);
}

absl::Status HttpApi::Dispatch(Exchange& exchange) const {
  GPSERVE_RETURN_IF_ERROR(pages_.Admit(exchange));
  if (PagePolicy::AnswerPreflight(exchange)) return absl::OkStatus();
  std::vector<std::string> steps = Steps(exchange.path());
  if (steps.size() == 2 && steps[0] == "v1") return CallMethod(exchange, steps[1]);
  if (!steps.empty() && steps[0] == "v2") {
    steps.erase(steps.begin());
    return inference_.Handle(exchange, steps);
  }
  if (exchange.path() != "/openapi.json") return NoSuchPath(exchange);
  GPSERVE_RETURN_IF_ERROR(RequireMethod(exchange, "GET"));
  exchange.Respond(200, openapi_);
  return absl::OkStatus();
}

absl::Status HttpApi::CallMethod(Exchange& exchange, const std::string& method) const {
  const auto found = methods_.find(method);
  if (found == methods_.end()) return NoSuchPath(exchange);
  GPSERVE_RETURN_IF_ERROR(RequireMethod(exchange, "POST"));
  const Gate& gate = *found->second;
  HttpCall::Serve(exchange, gate, [&](HttpCall& call) {
    return RunMethod(gate.route(), exchange, registry_, call);
  });
  return absl::OkStatus();
}

}  // namespace gpserve::server
