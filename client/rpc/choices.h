#pragma once

#include <string>

#include "absl/strings/ascii.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"

namespace gpserve::client {

// How the command line spells a value of one of the API's enums: KERNEL_MATERN52 is "matern52".
inline std::string ChoiceName(const google::protobuf::EnumValueDescriptor& value) {
  const size_t prefix = value.type()->value(0)->name().rfind('_') + 1;  // as in KERNEL_UNSPECIFIED
  return absl::AsciiStrToLower(value.name().substr(prefix));
}

// Empty for the zero value, and for one that only a newer server knows.
template <typename Enum>
std::string ChoiceName(Enum choice) {
  const auto* value = google::protobuf::GetEnumDescriptor<Enum>()->FindValueByNumber(choice);
  return value == nullptr || value->number() == 0 ? "" : ChoiceName(*value);
}

}  // namespace gpserve::client
