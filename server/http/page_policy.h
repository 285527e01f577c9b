#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/http/exchange.h"

namespace gpserve::server {

// Guards against cross-site requests and DNS rebinding. A browser names the page's site in Origin
// on every POST and on every read of another site. A page can also have its own name resolve to
// this server's address, and then only Host shows it.
class PagePolicy {
 public:
  // Both are lists with commas. "*" allows any host.
  static absl::StatusOr<PagePolicy> Parse(const std::string& origins, const std::string& hosts);

  // PERMISSION_DENIED, or else it adds the headers that let a listed site read the response.
  absl::Status Admit(Exchange& exchange) const;

  // Answers the request if it is a CORS preflight.
  static bool AnswerPreflight(Exchange& exchange);

 private:
  bool AllowsHost(std::string_view header) const;

  std::vector<std::string> origins_;
  std::vector<std::string> hosts_;
};

}  // namespace gpserve::server
