#include "server/http/page_policy.h"

#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/data/errors.h"

namespace gpserve::server {
namespace {

std::vector<std::string> Entries(const std::string& list) {
  return absl::StrSplit(absl::AsciiStrToLower(list), absl::ByAnyChar(", "), absl::SkipEmpty());
}

bool Has(const std::vector<std::string>& list, std::string_view entry) {
  return std::ranges::find(list, entry) != list.end();
}

// Without the port.
std::string HostName(std::string_view host) {
  const size_t end = host.starts_with('[') ? host.find(']') + 1 : host.find(':');
  return absl::AsciiStrToLower(std::string(host.substr(0, end)));
}

// An IP address, unlike a name, is safe from DNS rebinding.
bool IsAddress(const std::string& name) {
  in6_addr unused = {};
  if (!name.starts_with('[')) return inet_pton(AF_INET, name.c_str(), &unused) == 1;
  return inet_pton(AF_INET6, name.substr(1, name.size() - 2).c_str(), &unused) == 1;
}

bool IsOrigin(const std::string& text) {
  if (!text.starts_with("http://") && !text.starts_with("https://")) return false;
  const std::string site = text.substr(text.find("//") + 2);
  return !site.empty() && site.find_first_of("/*?#@") == std::string::npos;
}

}  // namespace

absl::StatusOr<PagePolicy> PagePolicy::Parse(const std::string& origins, const std::string& hosts) {
  PagePolicy policy;
  policy.origins_ = Entries(origins);
  policy.hosts_ = Entries(hosts);
  for (std::string& origin : policy.origins_) {
    // A browser leaves out its scheme's usual port.
    const std::string_view usual_port = origin.starts_with("https:") ? ":443" : ":80";
    if (origin.ends_with(usual_port)) origin.resize(origin.size() - usual_port.size());
    if (IsOrigin(origin)) continue;
    return absl::InvalidArgumentError("--http-origins: " + Quoted(origin) +
                                      " is not one site without a path, such as "
                                      "https://app.example.com or http://localhost:3000");
  }
  for (const std::string& host : policy.hosts_) {
    if (host == "*" || host.find_first_of(":/*") == std::string::npos) continue;
    return absl::InvalidArgumentError("--http-hosts: " + Quoted(host) +
                                      " is not * or a name without a port");
  }
  return policy;
}

absl::Status PagePolicy::Admit(Exchange& exchange) const {
  if (const std::string_view host = exchange.Header("Host"); !AllowsHost(host)) {
    return absl::PermissionDeniedError(
        "this server does not answer to the name " + Quoted(host) +
        "; call it by its address, or give it --http-hosts, tokens or TLS");
  }
  if (!origins_.empty()) exchange.SetHeader("Vary", "Origin");
  const std::string_view origin = exchange.Header("Origin");
  if (origin.empty()) return absl::OkStatus();
  if (!Has(origins_, origin)) {
    return absl::PermissionDeniedError("pages of " + Quoted(origin) +
                                       " may not call this server; see its --http-origins");
  }
  exchange.SetHeader("Access-Control-Allow-Origin", origin);
  return absl::OkStatus();
}

bool PagePolicy::AnswerPreflight(Exchange& exchange) {
  if (exchange.method() != "OPTIONS" || exchange.Header("Origin").empty()) return false;
  exchange.SetHeader("Access-Control-Allow-Methods", "GET, POST");
  exchange.SetHeader("Access-Control-Allow-Headers",
                     "Authorization, Content-Type, Request-Timeout");
  exchange.SetHeader("Access-Control-Max-Age", "600");
  exchange.Respond(200, "{}");
  return true;
}

bool PagePolicy::AllowsHost(std::string_view header) const {
  if (header.empty() || Has(hosts_, "*")) return true;
  const std::string name = HostName(header);
  return IsAddress(name) || name == "localhost" || Has(hosts_, name);
}

}  // namespace gpserve::server
