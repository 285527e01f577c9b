#pragma once

#include <optional>

#include "core/data/record_reader.h"
#include "core/math/matrix.h"

namespace gpserve {

// Joins a GP's latent values with the scores of trees. Trees know no doubt, so as the GP's variance
// rises past that of the training rows, the answer becomes the GP's own.
struct Pool {
  double gp_weight = 1;
  double tree_weight = 0;
  double intercept = 0;
  double disagreement =
      0;  // the share of the squared gap between the two that is added to the variance
  double variance_factor = 1;
  // The variances up to which the trees have their whole weight, and from which they have none.
  double near = 0;
  double remote = 0;

  // Nothing if `saved` has no child "pool".
  static std::optional<Pool> Of(RecordReader saved);
  Record Save() const;

  // That of the trees, from 0 to 1, at a row within their range.
  double TreeFactor(double variance) const;
  // Each has a row for each row of data. `in_range` is as Forest::InRange.
  void Join(const Matrix& tree_scores, const Vector& in_range, Matrix& values,
            Vector& variances) const;
};

}  // namespace gpserve
