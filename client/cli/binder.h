#pragma once

#include <string>

#include "CLI/CLI.hpp"
#include "google/protobuf/message.h"

namespace gpserve::client {

// Gives a command flags that fill in the fields of a request. The proto supplies each field's type
// and choices, so they are not listed again here.
class Binder {
 public:
  Binder(CLI::App& command, google::protobuf::Message& request, const std::string& group = "")
      : command_(command),
        request_(request),
        group_(group.empty() ? command.option_defaults()->get_group() : group) {}

  // "--length-scale" fills length_scale, unless `field` names another.
  CLI::Option* operator()(const std::string& flag, const std::string& help,
                          std::string field = "") const;

 private:
  CLI::Option* Add(const std::string& flag, const google::protobuf::FieldDescriptor* field) const;

  CLI::App& command_;
  google::protobuf::Message& request_;
  std::string group_;
};

// Protobuf can carry only UTF-8 in a string.
CLI::Validator Utf8();

// A transform for a flag that takes a count. CLI11 by itself would read 010 as octal.
CLI::Validator Decimal();

}  // namespace gpserve::client
