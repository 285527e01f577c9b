#include "core/train/context.h"

#include <cmath>

#include "core/math/special.h"

namespace gpserve {

void Report::MixInScores(const Vector& scores, double weight) {
  if (held_out.size() == 0) held_out.setConstant(scores.size(), -INFINITY);
  for (Index i = 0; i < scores.size(); ++i)
    held_out[i] = LogAdd(held_out[i], scores[i] + std::log(weight));
}

void Report::Include(const Report& part, const std::string& prefix, double weight) {
  if (relevance.size() == 0) relevance.setZero(part.relevance.size());
  if (part.relevance.size() > 0) relevance += weight * part.relevance;
  anchors = std::max(anchors, part.anchors);
  for (const auto& [name, value] : part.hyperparameters) hyperparameters[prefix + name] = value;
  if (part.mcmc && (!mcmc || part.mcmc->r_hat > mcmc->r_hat)) mcmc = part.mcmc;
  if (part.kept_share) kept_share = part.kept_share;
}

}  // namespace gpserve
