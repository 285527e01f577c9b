#include "core/model/variance_estimate.h"

#include <algorithm>
#include <numeric>

namespace gpserve {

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
  return std::clamp((near - closeness.back()) / (near - remote), 0.0, 1.0);
}

}  // namespace gpserve
