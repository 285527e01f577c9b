#pragma once

#include <map>
#include <string>

namespace google::protobuf {
class Message;
}

namespace gpserve::client {

std::string JsonString(const std::string& text);

// A message with the proto's field names. Unlike protobuf's own JSON it keeps zeros, writes every
// count as a number, and spells choices as the flags do. Each of `extra` is one more member.
std::string ToJson(const google::protobuf::Message& message,
                   const std::map<std::string, std::map<std::string, double>>& extra = {});

}  // namespace gpserve::client
