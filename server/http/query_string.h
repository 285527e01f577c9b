#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace gpserve::server {

// Reads KEY=VALUE&... into the first of the messages that has each key as a field. Keys and choices
// are spelled as the command line spells them, and a list repeats its key. `keep` is no field.
absl::Status ReadQueryString(std::string_view query,
                             const std::vector<google::protobuf::Message*>& messages,
                             std::vector<std::string>& keep);

}  // namespace gpserve::server
