#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "server/http/exchange.h"
#include "server/http/inference.h"
#include "server/http/page_policy.h"

namespace gpserve::server {

// All that the HTTP port serves: the API as JSON or CSV under /v1, the Open Inference Protocol
// under /v2, and /openapi.json.
class HttpApi {
 public:
  HttpApi(const std::vector<Route>& routes, Registry& registry, Health& health, Gates& gates,
          PagePolicy pages);

  void Handle(Exchange& exchange) const;

 private:
  // It responds unless it returns an error.
  absl::Status Dispatch(Exchange& exchange) const;
  absl::Status CallMethod(Exchange& exchange, const std::string& method) const;

  const PagePolicy pages_;
  Registry& registry_;
  const Health& health_;
  const Inference inference_;
  std::unordered_map<std::string, const Gate*> methods_;
  std::string openapi_;
};

}  // namespace gpserve::server
