#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/http/exchange.h"

namespace gpserve::server {

// Keeps web pages from using their visitor's way to this server. A browser names the page's site in
// Origin on every POST and on every read of another site. A page can also have its own name resolve
// to this server's address, and then only Host gives it away.
class PagePolicy {
 public:
  // Both are lists with commas. "*" allows any host.
  static absl::StatusOr<PagePolicy> Parse(const std::string& origins, const std::string& hosts);

  // PERMISSION_DENIED, or else it adds the headers that let a listed site read the response.
  absl::Status Admit(Exchange& exchange) const;

  // Answers a browser's question whether it may send a request, if that is what this is.
  static bool AnswerPreflight(Exchange& exchange);

 private:
  bool AllowsHost(std::string_view header) const;

  std::vector<std::string> origins_;
  std::vector<std::string> hosts_;
};

}  // namespace gpserve::server
