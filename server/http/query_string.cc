#include "server/http/query_string.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/data/errors.h"
#include "files/lines.h"

namespace gpserve::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// A percent sign that starts no escape stands for itself.
std::string PercentDecoded(absl::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const char* digits = text.data() + at + 1;
    if (uint8_t byte = 0; text[at] == '%' && at + 2 < text.size() &&
                          std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      plain += static_cast<char>(byte);
      at += 2;
    } else {
      plain += text[at] == '+' ? ' ' : text[at];
    }
  }
  return plain;
}

bool SetChoice(Message& message, const FieldDescriptor& field, const std::string& word) {
  const auto& type = *field.enum_type();
  const std::string unspecified(type.value(0)->name());
  const std::string name = absl::AsciiStrToUpper(word);
  const auto* value =
      type.FindValueByName(unspecified.substr(0, unspecified.rfind('_') + 1) + name);
  if (value == nullptr) value = type.FindValueByName(name);
  if (value != nullptr) message.GetReflection()->SetEnum(&message, &field, value);
  return value != nullptr;
}

bool AddNumbers(Message& message, const FieldDescriptor& field, const std::string& list) {
  for (const absl::string_view each : absl::StrSplit(list, ',')) {
    double number = 0;
    if (!absl::SimpleAtod(each, &number)) return false;
    message.GetReflection()->AddDouble(&message, &field, number);
  }
  return true;
}

bool SetFromText(Message& message, const FieldDescriptor& field, const std::string& text) {
  const auto& fields = *message.GetReflection();
  double number = 0;
  uint32_t count = 0;
  uint64_t large = 0;
  bool truth = true;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      field.is_repeated() ? fields.AddString(&message, &field, text)
                          : fields.SetString(&message, &field, text);
      return true;
    case FieldDescriptor::CPPTYPE_ENUM:
      return SetChoice(message, field, text);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      if (field.is_repeated()) return AddNumbers(message, field, text);
      if (!absl::SimpleAtod(text, &number)) return false;
      fields.SetDouble(&message, &field, number);
      return true;
    case FieldDescriptor::CPPTYPE_UINT32:
      if (!absl::SimpleAtoi(text, &count)) return false;
      fields.SetUInt32(&message, &field, count);
      return true;
    case FieldDescriptor::CPPTYPE_UINT64:
      if (!absl::SimpleAtoi(text, &large)) return false;
      fields.SetUInt64(&message, &field, large);
      return true;
    case FieldDescriptor::CPPTYPE_BOOL:
      if (!text.empty() && !absl::SimpleAtob(text, &truth)) return false;
      fields.SetBool(&message, &field, truth);
      return true;
    default:
      break;
  }
  // A map's entry and a cycle are both a name and a number, as in hour=24.
  const size_t equals = text.rfind('=');
  if (!field.is_repeated() || field.message_type()->field_count() != 2 ||
      equals == std::string::npos)
    return false;
  Message& entry = *fields.AddMessage(&message, &field);
  return SetFromText(entry, *field.message_type()->field(0), text.substr(0, equals)) &&
         SetFromText(entry, *field.message_type()->field(1), text.substr(equals + 1));
}

absl::Status SetParameter(const std::string& key, const std::string& value,
                          const std::vector<Message*>& messages) {
  std::string name = key;
  std::ranges::replace(name, '-', '_');
  std::vector<std::string> names;
  for (Message* message : messages) {
    const auto& type = *message->GetDescriptor();
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      if (names.emplace_back(field.name()) != name && field.json_name() != name) continue;
      if (SetFromText(*message, field, value)) return absl::OkStatus();
      return absl::InvalidArgumentError(
          Quoted(value) + " is not a value of " + Quoted(key) +
          (name == "monotone" ? "; give COLUMN=up or COLUMN=down" : ""));
    }
  }
  return absl::InvalidArgumentError("the address has " + Quoted(key) +
                                    ", which this method does not take" +
                                    DidYouMean(name, {names.begin(), names.end()}));
}

}  // namespace

absl::Status ReadQueryString(std::string_view query, const std::vector<Message*>& messages,
                             std::vector<std::string>& keep) {
  const absl::string_view text(query.data(), query.size());
  bool has_target = false;
  for (const absl::string_view part : absl::StrSplit(text, '&', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> sides =
        absl::StrSplit(part, absl::MaxSplits('=', 1));
    const std::string key = PercentDecoded(sides.first);
    const std::string value = PercentDecoded(sides.second);
    if (!files::IsText(key) || !files::IsText(value))
      return absl::InvalidArgumentError("the address is not UTF-8 text");
    if (key == "keep") {
      keep.push_back(value);
    } else if (key == "target" && std::exchange(has_target, true)) {
      // As on the command line, it may be repeated.
      GPSERVE_RETURN_IF_ERROR(SetParameter("targets", value, messages));
    } else {
      GPSERVE_RETURN_IF_ERROR(SetParameter(key, value, messages));
    }
  }
  return absl::OkStatus();
}

}  // namespace gpserve::server
