#include "server/http/inference.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/str_split.h"
#include "server/http/http_error.h"
#include "server/http/json_request.h"
#include "server/http/tensor_data.h"
#include "server/http/tensors.h"
#include "server/version.h"

namespace gpserve::server {
namespace {

using google::protobuf::Message;

constexpr std::array kUsualLevels = {0.05, 0.5, 0.95};
// The fields that "parameters" may set. Clients add others of their own, which are passed over.
constexpr std::array kClassParameters = {"band", "threshold", "positive"};
constexpr std::array kDensityParameters = {"quantiles", "samples", "seed"};

const Route& Find(const std::vector<Route>& routes, std::string_view method) {
  return *std::ranges::find(routes, method, &Route::method);
}

// A gate with the rights and the limits of `like`.
const Gate& AddLike(const Route& like, const char* method, Gates& gates) {
  return gates.Add({like.service, method, like.right, like.lane, false, nullptr});
}

absl::Status CheckHasOneTarget(const v1::ModelInfo& model) {
  if (model.targets().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "this protocol is only for a model of one target; POST to /v1/ConditionalDensity");
}

bool IsClassifier(const v1::ModelInfo& model) {
  return model.options().task() == v1::TASK_CLASSIFY;
}

absl::Status ReadParameters(const Json& body, std::span<const char* const> names, Call& call,
                            Message& request) {
  const auto given = body.find("parameters");
  if (given == body.end() || given->is_null()) return absl::OkStatus();
  if (!given->is_object()) return absl::InvalidArgumentError(R"("parameters" must be an object)");
  Json fields = Json::object();
  for (const char* name : names) {
    if (given->contains(name)) fields[name] = given->at(name);
  }
  // The protocol's parameters cannot be lists.
  if (const auto levels = fields.find("quantiles"); levels != fields.end() && levels->is_string()) {
    constexpr size_t kLongestLevels = 32 << 10;
    const std::string text = *levels;
    GPSERVE_RETURN_IF_ERROR(CheckLimit("bytes of quantiles", text.size(), kLongestLevels));
    *levels =
        std::vector<std::string>(absl::StrSplit(text, absl::ByAnyChar(", "), absl::SkipEmpty()));
  }
  return ReadJsonRequest(fields.dump(), call, request).status();
}

// Each returns the request's table.
absl::StatusOr<v1::Table*> AskForClasses(const Json& body, const std::string& model, Call& call,
                                         v1::PredictProbaRequest& request) {
  GPSERVE_RETURN_IF_ERROR(ReadParameters(body, kClassParameters, call, request));
  request.set_model(model);
  return request.mutable_table();
}

absl::StatusOr<v1::Table*> AskForDensity(const Json& body, const std::string& model, Call& call,
                                         v1::ConditionalDensityRequest& request) {
  GPSERVE_RETURN_IF_ERROR(ReadParameters(body, kDensityParameters, call, request));
  request.set_model(model);
  request.set_moments(true);
  request.set_novelty(true);
  if (request.quantiles().empty()) {
    request.mutable_quantiles()->Add(kUsualLevels.begin(), kUsualLevels.end());
  }
  return request.mutable_table();
}

// A reply without rows has no outputs. These give it one row, for their names and shapes.
void AddBlankRow(v1::PredictProbaResponse& reply) {
  reply.add_label();
  reply.add_novelty(0);
  for (v1::ClassProbabilities& each : *reply.mutable_classes()) {
    each.add_probability(0);
    each.add_log_probability(0);
  }
}

void AddBlankRow(v1::ConditionalDensityResponse& reply) {
  reply.add_mean(0);
  reply.add_sd(0);
  reply.add_novelty(0);
  for (v1::Quantile& each : *reply.mutable_quantiles()) each.add_value(0);
  for (v1::PointMass& each : *reply.mutable_masses()) each.add_probability(0);
}

// Those of a reply to a request without parameters.
Json UsualOutputs(const v1::ModelInfo& model) {
  if (IsClassifier(model)) {
    v1::PredictProbaResponse reply;
    for (int i = 0; i < model.classes_size(); ++i) reply.add_classes();
    AddBlankRow(reply);
    return DescribeOutputs(*OutputsOf(reply));
  }
  v1::ConditionalDensityResponse reply;
  for (size_t i = 0; i < kUsualLevels.size(); ++i) reply.add_quantiles();
  for (int i = 0; i < model.masses_size(); ++i) reply.add_masses();
  AddBlankRow(reply);
  return DescribeOutputs(*OutputsOf(reply));
}

template <typename Answer>
absl::StatusOr<std::string> WriteAnswer(const Json& body, const Answer& reply, Call& call) {
  if (!reply.novelty().empty()) return WriteTensors(body, *OutputsOf(reply), call);
  Answer padded = reply;
  AddBlankRow(padded);
  Outputs empty = *OutputsOf(padded);
  empty.rows = 0;
  return WriteTensors(body, empty, call);
}

absl::Status Serve(Exchange& exchange, const char* method, const Gate& gate, HttpCall::Work work) {
  GPSERVE_RETURN_IF_ERROR(RequireMethod(exchange, method));
  HttpCall::Serve(exchange, gate, work);
  return absl::OkStatus();
}

}  // namespace

Inference::Inference(const std::vector<Route>& routes, Registry& registry, Health& health,
                     Gates& gates)
    : registry_(registry),
      health_(health),
      classify_(Find(routes, "PredictProba")),
      describe_density_(Find(routes, "ConditionalDensity")),
      check_(gates.Add(health.CheckRoute())),
      server_metadata_(AddLike(classify_, "ServerMetadata", gates)),
      model_ready_(gates.Add(
          {classify_.service, "ModelReady", Right::kProbe, classify_.lane, false, nullptr})),
      model_metadata_(AddLike(classify_, "ModelMetadata", gates)),
      model_infer_(AddLike(classify_, "ModelInfer", gates)) {}

absl::Status Inference::Handle(Exchange& exchange, const std::vector<std::string>& steps) const {
  if (steps.empty()) {
    return Serve(exchange, "GET", server_metadata_, [](HttpCall&) -> Reply {
      return Json{{"name", "gpserve"}, {"version", kVersion}, {"extensions", Json::array()}}.dump();
    });
  }
  if (steps.size() >= 2 && steps[0] == "models") return HandleModel(exchange, steps);
  if (steps.size() != 2 || steps[0] != "health") return NoSuchPath(exchange);
  if (steps[1] == "live") {
    return Serve(exchange, "GET", check_, [](HttpCall&) -> Reply { return R"({"live":true})"; });
  }
  if (steps[1] != "ready") return NoSuchPath(exchange);
  return Serve(exchange, "GET", check_, [&](HttpCall&) { return Ready(); });
}

// models/NAME[/versions/VERSION][/ACTION]
absl::Status Inference::HandleModel(Exchange& exchange,
                                    const std::vector<std::string>& steps) const {
  const bool has_version = steps.size() >= 4 && steps[2] == "versions";
  const std::string model = has_version ? steps[1] + "@" + steps[3] : steps[1];
  const auto action = std::span(steps).subspan(has_version ? 4 : 2);
  if (action.empty()) {
    return Serve(exchange, "GET", model_metadata_, [&](HttpCall&) { return ModelMetadata(model); });
  }
  if (action.size() == 1 && action[0] == "ready") {
    return Serve(exchange, "GET", model_ready_, [&](HttpCall&) { return ModelReady(model); });
  }
  if (action.size() > 1 || action[0] != "infer") return NoSuchPath(exchange);
  return Serve(exchange, "POST", model_infer_,
               [&](HttpCall& call) { return Infer(exchange, call, model); });
}

// The specification calls the field "live", and KServe's own server and client "ready".
Inference::Reply Inference::Ready() const {
  if (health_.serving()) return R"({"live":true,"ready":true})";
  return absl::UnavailableError("the server is starting or draining");
}

Inference::Reply Inference::ModelReady(const std::string& model) const {
  const absl::StatusOr<ModelHandle> served = registry_.Acquire(model);
  if (served.ok()) return Json{{"name", (*served)->id.name}, {"ready", true}}.dump();
  // The caller may have no token, and the usual message names other models, or files.
  absl::Status bare(served.status().code(), "the model is not ready; its metadata says why");
  served.status().ForEachPayload([&](auto key, const auto& value) { bare.SetPayload(key, value); });
  return bare;
}

Inference::Reply Inference::ModelMetadata(const std::string& model) const {
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(model));
  GPSERVE_RETURN_IF_ERROR(CheckHasOneTarget(served->info));
  std::vector<std::string> versions;
  for (const uint32_t version : registry_.VersionsLastSeen(served->id.name)) {
    versions.push_back(std::to_string(version));
  }
  return Json{{"name", served->id.name},
              {"versions", versions},
              {"platform", "gpserve"},
              {"inputs", DescribeInputs(served->info)},
              {"outputs", UsualOutputs(served->info)}}
      .dump();
}

Inference::Reply Inference::Infer(Exchange& exchange, HttpCall& call,
                                  const std::string& model) const {
  // With this header the body is not JSON, whatever its type says. No web page's form can send it.
  const std::string_view length = exchange.Header("Inference-Header-Content-Length");
  GPSERVE_ASSIGN_OR_RETURN(const std::string text,
                           length.empty() ? call.ReadBody() : exchange.ReadBody(call.memory()));
  GPSERVE_ASSIGN_OR_RETURN(Json body, ParseInferenceRequest(text, length, call));
  GPSERVE_ASSIGN_OR_RETURN(const ModelHandle served, registry_.Acquire(model));
  GPSERVE_RETURN_IF_ERROR(CheckHasOneTarget(served->info));
  const bool classifies = IsClassifier(served->info);
  const auto read = [&](Message& request) {
    GPSERVE_ASSIGN_OR_RETURN(
        v1::Table * table,
        classifies
            ? AskForClasses(body, model, call, static_cast<v1::PredictProbaRequest&>(request))
            : AskForDensity(body, model, call,
                            static_cast<v1::ConditionalDensityRequest&>(request)));
    return ReadTensors(body, served->info, call, *table);
  };
  const auto write = [&](const Message& reply) {
    return classifies
               ? WriteAnswer(body, static_cast<const v1::PredictProbaResponse&>(reply), call)
               : WriteAnswer(body, static_cast<const v1::ConditionalDensityResponse&>(reply), call);
  };
  return call.Run(classifies ? classify_ : describe_density_, read, write);
}

}  // namespace gpserve::server
