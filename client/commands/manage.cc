#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/commands/commands.h"
#include "client/output/description.h"
#include "client/output/json.h"
#include "client/output/sheet.h"
#include "client/rpc/choices.h"

namespace gpserve::client {
namespace {

constexpr double kHealthTimeoutSeconds = 5;

std::string Aliases(const v1::ModelListing& model) {
  const std::map<std::string, uint32_t> sorted(model.aliases().begin(), model.aliases().end());
  return absl::StrJoin(sorted, " ", absl::PairFormatter("="));
}

// What a command did, as a sentence or as the server's answer.
void Report(const Common& common, const google::protobuf::Message& answer,
            const std::string& sentence) {
  Print(common.json() ? ToJson(answer) : Printable(sentence) + '\n');
}

}  // namespace

void List(const Common& common) {
  const Connection connection(common.endpoint);
  v1::ListModelsRequest request;
  v1::ListModelsResponse all;
  do {
    const v1::ListModelsResponse page = connection.Call(request);
    all.mutable_models()->MergeFrom(page.models());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());

  using Model = v1::ModelListing;
  for (const Model& model : all.models()) {
    if (!model.error().empty()) Note(model.name() + ": " + model.error());
  }
  if (common.json()) return Print(ToJson(all));
  const auto& models = all.models();
  Sheet sheet;
  sheet.Add("name", models, [](const Model& m) { return m.name(); });
  sheet.Add("latest", models,
            [](const Model& m) { return m.versions().empty() ? 0 : *m.versions().rbegin(); });
  sheet.Add("versions", models, &Model::versions_size);
  sheet.Add("aliases", models, Aliases);
  sheet.Add("task", models, [](const Model& m) { return ChoiceName(m.task()); });
  sheet.Add("target", models, [](const Model& m) { return m.target(); });
  sheet.Add("rows", models, &Model::rows);
  sheet.Add("stored", models, [](const Model& m) { return TimeText(m.create_time()); });
  sheet.Print(common.format);
}

void ListVersions(const Common& common, const std::string& name) {
  v1::ListVersionsRequest request;
  request.set_name(name);
  const v1::ListVersionsResponse all = Connection(common.endpoint).Call(request);
  if (common.json()) return Print(ToJson(all));
  using Model = v1::ModelInfo;
  std::vector<Model> versions;
  for (const Model& model : all.versions()) {
    model.has_create_time() ? versions.push_back(model)
                            : Note(absl::StrJoin(model.warnings(), "; "));
  }
  Sheet sheet;
  sheet.Add("version", versions, &Model::version);
  sheet.Add("aliases", versions, [](const Model& m) { return absl::StrJoin(m.aliases(), " "); });
  sheet.Add("task", versions, [](const Model& m) { return ChoiceName(m.options().task()); });
  sheet.Add("target", versions, [](const Model& m) { return m.target(); });
  sheet.Add("rows", versions, &Model::rows);
  sheet.Add("held_out_loss", versions, &Model::held_out_loss);
  sheet.Add("baseline_loss", versions, &Model::baseline_loss);
  sheet.Add("stored", versions, [](const Model& m) { return TimeText(m.create_time()); });
  sheet.Print(common.format);
}

void Describe(const Common& common, const std::string& model) {
  const v1::ModelInfo info = Connection(common.endpoint).GetModel(model);
  Print(common.json() ? DescriptionJson(info) : Description(info));
}

void Delete(const Common& common, const v1::DeleteModelRequest& request) {
  const v1::DeleteModelResponse response = Connection(common.endpoint).Call(request);
  Report(common, response,
         fmt::format("deleted {} ({})", request.model(),
                     Counted(response.versions_size(), "version")));
}

void Alias(const Common& common, const v1::SetAliasRequest& request) {
  const v1::SetAliasResponse response = Connection(common.endpoint).Call(request);
  const v1::ModelVersion& now = response.model();
  const uint32_t before = response.previous_version();
  Report(common, response,
         fmt::format("{}@{} is {}{}", now.name(), request.alias(),
                     request.remove() ? "removed" : Reference(now),
                     before == 0 ? "" : fmt::format("; it was {}@{}", now.name(), before)));
}

void Export(const Common& common, const std::string& model, const std::string& path) {
  const Connection connection(common.endpoint);
  if (path == "-") {
    connection.Export(model, Print);
    return;
  }
  OutputFile file(path, Readers::kOwner);  // A model holds training rows.
  const v1::ModelVersion version =
      connection.Export(model, [&](std::string_view bytes) { file.Write(bytes); });
  file.Commit();
  Report(common, version, fmt::format("exported {} to {}", Reference(version), path));
}

void Import(const Common& common, const std::string& name, const std::string& path) {
  InputFile file(path);
  bool first = true;
  const v1::ModelInfo model =
      Connection(common.endpoint).Import([&](v1::ImportModelRequest& message) {
        message.set_name(name);
        const bool more = file.ReadInto(*message.mutable_data(), BatchReader::kMessageBytes);
        return std::exchange(first, false) || more;
      });
  Report(common, model, fmt::format("imported {} as {}", file.name(), Reference(model)));
}

void Health(const Common& common) {
  Endpoint endpoint = common.endpoint;
  if (endpoint.timeout_seconds == 0) endpoint.timeout_seconds = kHealthTimeoutSeconds;
  Connection(endpoint).CheckHealth();
  Print(common.json() ? "{\"status\": \"SERVING\"}\n" : "SERVING\n");
}

}  // namespace gpserve::client
