#include "server/http/openapi.h"

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/descriptor.pb.h"
#include "gpserve/commented_api.h"
#include "nlohmann/json.hpp"
#include "server/http/json_request.h"
#include "server/http/outputs.h"
#include "server/version.h"

namespace gpserve::server {
namespace {

namespace protobuf = google::protobuf;
using Json = nlohmann::json;
using Field = protobuf::FieldDescriptor;

constexpr const char* kFrame = R"json({
  "openapi": "3.0.3",
  "info": {
    "title": "gpserve",
    "description": "Each method takes and gives Protobuf's JSON form of its messages, in which a field with its zero value is left out, and a number may be \"NaN\", \"Infinity\" or \"-Infinity\". The Open Inference Protocol is under /v2."
  },
  "security": [{"token": []}, {}],
  "components": {
    "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    "parameters": {
      "Timeout": {
        "name": "Request-Timeout", "in": "header", "schema": {"type": "number"},
        "description": "Seconds, after which the work stops."
      },
      "Fields": {
        "name": "fields", "in": "query", "style": "form", "explode": true,
        "schema": {"type": "object", "additionalProperties": {"type": "string"}},
        "description": "Beside a file: the fields of the request, of its options, of a Notation and of a FileFormat, and \"keep\"."
      }
    },
    "schemas": {
      "File": {"type": "string", "description": "A table, with a line of names and then its rows."},
      "Double": {
        "anyOf": [
          {"type": "number", "format": "double"},
          {"type": "string", "enum": ["NaN", "Infinity", "-Infinity"]}
        ]
      },
      "Rows": {
        "type": "array", "nullable": true, "items": {"type": "object", "additionalProperties": true},
        "description": "An object for each row. In a request its keys are the columns, and null is missing. A reply has rows if its request had."
      },
      "Error": {
        "type": "object", "required": ["error", "code", "reason"],
        "properties": {
          "error": {"type": "string", "description": "For a person to read."},
          "code": {"type": "string", "description": "The gRPC status, such as NOT_FOUND."},
          "reason": {"type": "string", "description": "Stable, such as MODEL_NOT_FOUND."},
          "column": {"type": "string", "description": "The column at fault."},
          "row": {"type": "integer", "description": "The row at fault, from 1."}
        }
      }
    }
  }
})json";

// Current releases of Protobuf give a view.
std::string NameOf(const auto& descriptor) { return std::string(descriptor.name()); }

Json Reference(const std::string& name) { return {{"$ref", "#/components/schemas/" + name}}; }

Json Scalar(const char* type, const char* format) { return {{"type", type}, {"format", format}}; }

Json Content(const Json& schema) { return {{"application/json", {{"schema", schema}}}}; }

class Describer {
 public:
  Describer() {
    protobuf::FileDescriptorSet files;
    if (!files.ParseFromString(std::string(CommentedApi()))) return;
    for (const auto& file : files.file()) commented_.BuildFile(file);
  }

  void Add(const protobuf::MethodDescriptor& method) {
    const std::string name = NameOf(method);
    std::string summary = Comment(commented_.FindMethodByName(method.full_name()));
    if (method.client_streaming())
      summary += " Over HTTP it takes one message, and gives the last.";
    document_["paths"]["/v1/" + name]["post"] = {
        {"operationId", name},
        {"summary", summary},
        {"parameters", Json::array({{{"$ref", "#/components/parameters/Timeout"}}})},
        {"requestBody", {{"required", true}, {"content", Content(Define(*method.input_type()))}}},
        {"responses",
         {{"200",
           {{"description", "The reply."}, {"content", Content(Define(*method.output_type()))}}},
          {"default", {{"description", "An error."}, {"content", Content(Reference("Error"))}}}}}};
    Json& operation = document_["paths"]["/v1/" + name]["post"];
    if (MainTable(*method.input_type()) != nullptr) {
      AddRows(*method.input_type());
      AllowRowsForTables(*method.input_type());
      if (name != "FitStream") {
        operation["requestBody"]["content"]["text/csv"]["schema"] = Reference("File");
        operation["parameters"].push_back({{"$ref", "#/components/parameters/Fields"}});
      }
    }
    const auto* reply =
        protobuf::MessageFactory::generated_factory()->GetPrototype(method.output_type());
    if (!OutputsOf(*reply)) return;
    AddRows(*method.output_type());
    operation["responses"]["200"]["content"]["text/csv"]["schema"] = Reference("File");
  }

  std::string Finish() {
    document_["info"]["version"] = kVersion;
    return document_.dump(1);
  }

 private:
  template <typename Descriptor>
  static std::string Comment(const Descriptor* part) {
    protobuf::SourceLocation place;
    if (part == nullptr || !part->GetSourceLocation(&place)) return "";
    absl::RemoveExtraAsciiWhitespace(&place.leading_comments);
    return absl::StrReplaceAll(place.leading_comments, {{"\n", " "}});
  }

  Json& schemas() { return document_["components"]["schemas"]; }

  void AddRows(const protobuf::Descriptor& type) {
    schemas()[NameOf(type)]["properties"]["rows"] = Reference("Rows");
  }

  void AllowRowsForTables(const protobuf::Descriptor& request) {
    for (int i = 0; i < request.field_count(); ++i) {
      const Field& field = *request.field(i);
      if (field.message_type() != MainTable(request)->message_type()) continue;
      Json& property = schemas()[NameOf(request)]["properties"][std::string(field.json_name())];
      property.erase("allOf");
      property["anyOf"] = Json::array({Value(field), Reference("Rows")});
    }
  }

  Json Define(const protobuf::Descriptor& type) {
    const std::string name = NameOf(type);
    if (name == "Timestamp") return Scalar("string", "date-time");
    if (schemas().contains(name)) return Reference(name);
    Json& schema = schemas()[name] = {
        {"type", "object"},
        {"additionalProperties", false},
        {"description", Comment(commented_.FindMessageTypeByName(type.full_name()))}};
    for (int i = 0; i < type.field_count(); ++i) {
      const Field& field = *type.field(i);
      Json property = Shape(field);
      // What stands beside a reference is ignored.
      if (property.contains("$ref")) property = {{"allOf", Json::array({property})}};
      property["description"] = Comment(commented_.FindFieldByName(field.full_name()));
      schema["properties"][std::string(field.json_name())] = property;
    }
    return Reference(name);
  }

  Json Define(const protobuf::EnumDescriptor& type) {
    std::string description = Comment(commented_.FindEnumTypeByName(type.full_name())) + "\n";
    std::vector<std::string> names;
    for (int i = 0; i < type.value_count(); ++i) {
      names.emplace_back(type.value(i)->name());
      description += "\n- " + names.back() + ": " +
                     Comment(commented_.FindEnumValueByName(type.value(i)->full_name()));
    }
    const std::string name = NameOf(type);
    schemas()[name] = {{"type", "string"}, {"enum", names}, {"description", description}};
    return Reference(name);
  }

  Json Shape(const Field& field) {
    if (field.is_map()) {
      return {{"type", "object"},
              {"additionalProperties", Value(*field.message_type()->map_value())}};
    }
    return field.is_repeated() ? Json{{"type", "array"}, {"items", Value(field)}} : Value(field);
  }

  Json Value(const Field& field) {
    switch (field.cpp_type()) {
      case Field::CPPTYPE_MESSAGE:
        return Define(*field.message_type());
      case Field::CPPTYPE_ENUM:
        return Define(*field.enum_type());
      case Field::CPPTYPE_BOOL:
        return {{"type", "boolean"}};
      case Field::CPPTYPE_DOUBLE:
      case Field::CPPTYPE_FLOAT:
        return Reference("Double");
      case Field::CPPTYPE_INT32:
      case Field::CPPTYPE_UINT32:
        return Scalar("integer", "int64");
      case Field::CPPTYPE_INT64:
        return Scalar("string", "int64");
      case Field::CPPTYPE_UINT64:
        return Scalar("string", "uint64");
      case Field::CPPTYPE_STRING:
        break;
    }
    return field.type() == Field::TYPE_BYTES ? Scalar("string", "byte") : Json{{"type", "string"}};
  }

  protobuf::DescriptorPool commented_;
  Json document_ = Json::parse(kFrame);
};

}  // namespace

std::string DescribeAsOpenApi(const std::vector<const protobuf::MethodDescriptor*>& methods) {
  Describer describer;
  for (const protobuf::MethodDescriptor* method : methods) describer.Add(*method);
  return describer.Finish();
}

}  // namespace gpserve::server
