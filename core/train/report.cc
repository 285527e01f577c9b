#include "core/train/report.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/special.h"

namespace gpserve {

Report Report::OfKernel(const TrainingSet& set, const Covariance& covariance, Index anchors,
                        double signal_to_noise) {
  Report report{.anchors = anchors};
  if (set.dimensions() == 0) {
    report.hyperparameters["amplitude"] = covariance.trend_scale;
    return report;
  }
  const Vector metric = covariance.inverse_lengths.cwiseAbs2();
  const Vector variances = ColumnVariances(set.First(kSurveyedRows).cast<double>()).array() + 1e-9;
  report.relevance = metric.cwiseProduct(variances);
  report.relevance *= std::log1p(std::max(signal_to_noise, 1e-9)) / report.relevance.sum();
  report.hyperparameters["amplitude"] = covariance.amplitude;
  report.hyperparameters["length_scale"] = 1 / std::sqrt(metric.mean());
  if (const char* name = covariance.family->shape_name; *name != 0)
    report.hyperparameters[name] = covariance.shape;
  return report;
}

void Report::MixInScores(const Vector& scores, double weight) {
  if (held_out.size() == 0) held_out.setConstant(scores.size(), -INFINITY);
  for (Index i = 0; i < scores.size(); ++i)
    held_out[i] = LogAdd(held_out[i], scores[i] + std::log(weight));
}

void Report::Widen(const std::vector<Index>& features, Index dimensions) {
  const Vector own = std::exchange(relevance, Vector::Zero(dimensions));
  relevance(features) = own;
}

void Report::Include(const Report& part, const std::string& prefix, double weight) {
  if (relevance.size() == 0) relevance.setZero(part.relevance.size());
  if (part.relevance.size() > 0) relevance += weight * part.relevance;
  anchors = std::max(anchors, part.anchors);
  for (const auto& [name, value] : part.hyperparameters) hyperparameters[prefix + name] = value;
  if (part.mcmc && (!mcmc || part.mcmc->r_hat > mcmc->r_hat)) mcmc = part.mcmc;
  recipe.insert(part.recipe.begin(), part.recipe.end());
  if (part.kept_share) kept_share = part.kept_share;
}

}  // namespace gpserve
