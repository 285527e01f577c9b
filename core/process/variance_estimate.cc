#include "core/process/variance_estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpserve {

template <typename T>
Closeness ClosenessOf(std::span<const T> correlations, double softness) {
  const auto [first, second, fourth] = Simd<T>().PowerSums(correlations, static_cast<T>(softness));
  const Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>> all(correlations.data(),
                                                                 std::ssize(correlations));
  Closeness closeness = {std::log(first), std::log(second) / 2, std::log(fourth) / 4,
                         std::log((std::abs(1.0 - all.maxCoeff()) / softness) + 0.125)};
  for (size_t i = 0, next = 4; i < 4; ++i) {
    for (size_t j = 0; j <= i; ++j) closeness[next++] = closeness[i] * closeness[j];
  }
  return closeness;
}

template Closeness ClosenessOf(std::span<const float>, double);
template Closeness ClosenessOf(std::span<const double>, double);

VarianceEstimate VarianceEstimate::Load(RecordReader saved, Index terms) {
  VarianceEstimate estimate{.weights = ToVector(saved.Array("weights")),
                            .softness = saved.Positive("softness"),
                            .intercept = saved.Number("intercept"),
                            .near = saved.Number("near"),
                            .remote = saved.Number("remote")};
  std::ranges::copy(saved.Array("slopes", estimate.slopes.size()), estimate.slopes.begin());
  RecordReader::Require(estimate.weights.size() <= terms, "weights");
  RecordReader::Require(estimate.remote < estimate.near, "remote");
  return estimate;
}

Record VarianceEstimate::Save() const {
  Record record;
  record.doubles["weights"] = ToStd(weights);
  PutNumber(record, "softness", softness);
  record.doubles["slopes"] = {slopes.begin(), slopes.end()};
  PutNumber(record, "intercept", intercept);
  PutNumber(record, "near", near);
  PutNumber(record, "remote", remote);
  return record;
}

double VarianceEstimate::Variance(double weighted, const Closeness& closeness) const {
  return std::exp(
      std::inner_product(slopes.begin(), slopes.end(), closeness.begin(), intercept + weighted));
}

double VarianceEstimate::ExactShare(const Closeness& closeness) const {
  return std::clamp((near - closeness[kNearness]) / (near - remote), 0.0, 1.0);
}

}  // namespace gpserve
