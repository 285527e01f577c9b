#include "client/output/json.h"

#include "client/rpc/choices.h"
#include "google/protobuf/message.h"
#include "google/protobuf/util/time_util.h"
#include "nlohmann/json.hpp"

namespace gpserve::client {
namespace {

using Field = google::protobuf::FieldDescriptor;
using Json = nlohmann::ordered_json;
using google::protobuf::Message;
using google::protobuf::Reflection;

Json FromMessage(const Message& message);

// The value of a field, or element `index` of a repeated one.
Json FromValue(const Message& message, const Field* field, int index) {
  const auto get = [&](auto single, auto repeated) -> decltype(auto) {
    const Reflection* fields = message.GetReflection();
    return field->is_repeated() ? (fields->*repeated)(message, field, index)
                                : (fields->*single)(message, field);
  };
  switch (field->cpp_type()) {
    case Field::CPPTYPE_BOOL:
      return get(&Reflection::GetBool, &Reflection::GetRepeatedBool);
    case Field::CPPTYPE_INT32:
      return get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32);
    case Field::CPPTYPE_INT64:
      return get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64);
    case Field::CPPTYPE_UINT32:
      return get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32);
    case Field::CPPTYPE_UINT64:
      return get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64);
    case Field::CPPTYPE_FLOAT:
      return get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat);
    case Field::CPPTYPE_DOUBLE:
      return get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble);
    case Field::CPPTYPE_STRING:
      return get(&Reflection::GetString, &Reflection::GetRepeatedString);
    case Field::CPPTYPE_ENUM: {
      const auto* value = get(&Reflection::GetEnum, &Reflection::GetRepeatedEnum);
      return value->number() == 0 ? Json() : Json(ChoiceName(*value));
    }
    case Field::CPPTYPE_MESSAGE:
      break;
  }
  return FromMessage(field->is_repeated()
                         ? message.GetReflection()->GetRepeatedMessage(message, field, index)
                         : message.GetReflection()->GetMessage(message, field));
}

Json FromField(const Message& message, const Field* field) {
  const Reflection* fields = message.GetReflection();
  if (!field->is_repeated()) {
    const bool absent = field->has_presence() && !fields->HasField(message, field);
    return absent ? Json() : FromValue(message, field, 0);
  }
  Json list = Json::array();
  for (int i = 0; i < fields->FieldSize(message, field); ++i) {
    list.push_back(FromValue(message, field, i));
  }
  if (!field->is_map()) return list;
  std::map<std::string, Json> sorted;
  for (const Json& entry : list) sorted[entry["key"]] = entry["value"];
  return sorted;
}

Json FromMessage(const Message& message) {
  const google::protobuf::Descriptor* type = message.GetDescriptor();
  if (type == google::protobuf::Timestamp::descriptor()) {
    google::protobuf::Timestamp time;
    time.CopyFrom(message);
    return google::protobuf::util::TimeUtil::ToString(time);
  }
  Json object = Json::object();
  for (int i = 0; i < type->field_count(); ++i) {
    object[std::string(type->field(i)->name())] = FromField(message, type->field(i));
  }
  return object;
}

}  // namespace

std::string ToJson(const Message& message,
                   const std::map<std::string, std::map<std::string, double>>& extra) {
  Json object = FromMessage(message);
  for (const auto& [name, member] : extra) object[name] = member;
  return object.dump(2) + '\n';
}

}  // namespace gpserve::client
