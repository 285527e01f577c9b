#include "core/fit/context.h"

namespace gpserve {

void Report::Include(const Report& part, const std::string& prefix, double weight) {
  if (relevance.size() == 0) relevance.setZero(part.relevance.size());
  if (part.relevance.size() > 0) relevance += weight * part.relevance;
  anchors = std::max(anchors, part.anchors);
  for (const auto& [name, value] : part.hyperparameters) hyperparameters[prefix + name] = value;
  if (part.mcmc && (!mcmc || part.mcmc->r_hat > mcmc->r_hat)) mcmc = part.mcmc;
  if (part.kept_share) kept_share = part.kept_share;
}

}  // namespace gpserve
