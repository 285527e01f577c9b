#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/http/http_call.h"
#include "server/rpc/gate.h"
#include "server/rpc/health.h"
#include "server/runtime/registry.h"

namespace gpserve::server {

// The REST form of the Open Inference Protocol. An inference is a PredictProba or a
// ConditionalDensity, as the model's task decides.
class Inference {
 public:
  Inference(const std::vector<Route>& routes, Registry& registry, Health& health, Gates& gates);

  // `steps` are those of the path after "/v2". It responds unless it returns an error.
  absl::Status Handle(Exchange& exchange, const std::vector<std::string>& steps) const;

 private:
  using Reply = absl::StatusOr<std::string>;

  absl::Status HandleModel(Exchange& exchange, const std::vector<std::string>& steps) const;
  Reply Ready() const;
  Reply ModelReady(const std::string& model) const;
  Reply ModelMetadata(const std::string& model) const;
  Reply Infer(Exchange& exchange, HttpCall& call, const std::string& model) const;

  Registry& registry_;
  const Health& health_;
  const Route classify_;
  const Route describe_density_;
  const Gate& check_;
  const Gate& server_metadata_;
  const Gate& model_ready_;
  const Gate& model_metadata_;
  const Gate& model_infer_;
};

}  // namespace gpserve::server
