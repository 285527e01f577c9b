#include "client/cli/binder.h"

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/messages.h"
#include "client/rpc/choices.h"
#include "files/lines.h"

namespace gpserve::client {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

CLI::Validator Utf8() {
  return {[](const std::string& text) { return files::IsText(text) ? "" : "it is not UTF-8 text"; },
          ""};
}

CLI::Validator Decimal() {
  const auto normalise = [](std::string& text) -> std::string {
    uint64_t number = 0;
    if (!absl::SimpleAtoi(text, &number)) return Quoted(text) + " is not a whole number from 0 up";
    text = std::to_string(number);
    return "";
  };
  return {normalise, ""};
}

CLI::Option* Binder::Add(const std::string& flag, const Field* field) const {
  Message* request = &request_;
  const Reflection* fields = request->GetReflection();
  switch (field->cpp_type()) {
    case Field::CPPTYPE_BOOL:
      return command_.add_flag_callback(flag, [=] { fields->SetBool(request, field, true); });
    case Field::CPPTYPE_DOUBLE:
      return command_
          .add_option_function<double>(flag,
                                       [=](double x) { fields->SetDouble(request, field, x); })
          ->type_name("X");
    case Field::CPPTYPE_UINT32:
      return command_
          .add_option_function<uint32_t>(flag,
                                         [=](uint32_t n) { fields->SetUInt32(request, field, n); })
          ->transform(Decimal())
          ->type_name("N");
    case Field::CPPTYPE_UINT64:
      return command_
          .add_option_function<uint64_t>(flag,
                                         [=](uint64_t n) { fields->SetUInt64(request, field, n); })
          ->transform(Decimal())
          ->type_name("N");
    case Field::CPPTYPE_ENUM: {
      const auto* type = field->enum_type();
      std::vector<std::string> names;
      for (int i = 1; i < type->value_count(); ++i) names.push_back(ChoiceName(*type->value(i)));
      const auto choose = [=](const std::string& name) {
        const auto index = static_cast<int>(std::ranges::find(names, name) - names.begin());
        fields->SetEnum(request, field, type->value(index + 1));
      };
      return command_.add_option_function<std::string>(flag, choose)
          ->check(CLI::IsMember(names).description(""))
          ->type_name(absl::StrJoin(names, "|"));
    }
    default:
      break;
  }
  if (!field->is_repeated()) {
    const auto set = [=](const std::string& text) { fields->SetString(request, field, text); };
    return command_.add_option_function<std::string>(flag, set)->check(Utf8());
  }
  const auto add = [=](const std::string& text) { fields->AddString(request, field, text); };
  return command_.add_option(flag)->each(add)->take_all()->check(Utf8());
}

CLI::Option* Binder::operator()(const std::string& flag, const std::string& help,
                                std::string field) const {
  if (field.empty()) {
    field = flag.substr(2);
    std::ranges::replace(field, '-', '_');
  }
  return Add(flag, request_.GetDescriptor()->FindFieldByName(field))
      ->description(help)
      ->group(group_);
}

}  // namespace gpserve::client
