#include "client/rpc/credentials.h"

#include <arpa/inet.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/file.h"

namespace gpserve::client {
namespace {

bool IsLoopbackHost(std::string host) {
  if (const size_t colon = host.find_last_not_of("0123456789");
      colon != std::string::npos && host[colon] == ':') {
    host.erase(colon);
  }
  in_addr numeric = {};
  return absl::EqualsIgnoreCase(host, "localhost") || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &numeric) == 1 &&
          ntohl(numeric.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

// By its spelling alone, since what a name resolves to can change.
bool IsLoopback(absl::string_view target) {
  if (absl::StartsWith(target, "unix:") || absl::StartsWith(target, "unix-abstract:")) return true;
  if (absl::ConsumePrefix(&target, "ipv4:") || absl::ConsumePrefix(&target, "ipv6:")) {
    const std::vector<std::string> hosts = absl::StrSplit(target, ',');
    return std::ranges::all_of(hosts, IsLoopbackHost);
  }
  if (!absl::ConsumePrefix(&target, "dns:///")) absl::ConsumePrefix(&target, "dns:");
  return IsLoopbackHost(std::string(target));
}

}  // namespace

std::string Authorization(const Endpoint& endpoint) {
  if (endpoint.token_file.empty()) return "";
  if (!endpoint.uses_tls() && !endpoint.insecure && !IsLoopback(endpoint.address)) {
    throw Failure(
        "the token would travel to {} in the clear; pass --tls or --tls-ca, or --insecure if you "
        "trust the network",
        Quoted(endpoint.address));
  }
  std::string token = InputFile(endpoint.token_file).ReadAll();
  absl::StripAsciiWhitespace(&token);
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    throw Failure("{} must hold one token, in ASCII without spaces, and nothing else",
                  endpoint.token_file);
  }
  return "Bearer " + token;
}

}  // namespace gpserve::client
