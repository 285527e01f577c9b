#pragma once

#include <map>
#include <string>

namespace google::protobuf {
class Message;
}

namespace gpserve::client {

// A message with every one of the proto's field names, counts as numbers, and choices spelled as
// the flags spell them. Protobuf's own printer can do none of the three: it drops absent fields,
// quotes 64-bit counts, and writes TASK_CLASSIFY. Each of `extra` is one more member.
std::string ToJson(const google::protobuf::Message& message,
                   const std::map<std::string, std::map<std::string, double>>& extra = {});

}  // namespace gpserve::client
