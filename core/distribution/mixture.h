#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/distribution/distribution.h"

namespace gpserve {

// Adds up distributions of one target, and single values of it, into one distribution. Their
// weights must sum to 1.
class DistributionMixture {
 public:
  // It borrows the shape. Any mass of a part that the shape lacks is spread over its cell.
  explicit DistributionMixture(const TargetShape& shape)
      : shape_(&shape), shares_(shape.masses.size() + 1) {}

  void Add(const Distribution& part, double weight);
  void Add(double y, double weight);

  void Visit(absl::FunctionRef<void(const Distribution&)> visit) &&;

 private:
  void AddToRest(Curve curve, double weight);

  const TargetShape* shape_;
  std::vector<double> shares_;  // of each mass, and then of the rest
  std::optional<Curve> rest_;
};

}  // namespace gpserve
