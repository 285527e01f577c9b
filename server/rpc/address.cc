#include "server/rpc/address.h"

#include <arpa/inet.h>

#include "absl/strings/numbers.h"
#include "core/data/errors.h"

namespace gpserve::server {

absl::StatusOr<Address> Address::Parse(const std::string& text) {
  if (Address file{.host = text}; file.IsSocketFile()) return file;
  const size_t colon = text.rfind(':');
  Address address{.host = text.substr(0, colon)};
  const bool has_one_colon = text.starts_with('[') || text.find(':') == colon;
  if (colon == std::string::npos || colon == 0 || !has_one_colon ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65'535) {
    return absl::InvalidArgumentError(
        Quoted(text) + " is not HOST:PORT, such as 127.0.0.1:50051, 0.0.0.0:50051 or [::1]:50051");
  }
  return address;
}

bool Address::IsLoopback() const {
  in_addr numeric = {};
  return IsSocketFile() || host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &numeric) == 1 &&
          ntohl(numeric.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

}  // namespace gpserve::server
