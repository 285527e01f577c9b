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
  double variance_factor = 1;
  // The variances up to which the trees have their whole say, and from which they have none.
  double near = 0;
  double remote = 0;

  // Nothing if `saved` has no child "pool".
  static std::optional<Pool> Of(RecordReader saved);
  Record Save() const;

  double Say(double variance) const;
  // Each has a row for each row of data. `trust` is the forest's in itself.
  void Join(const Matrix& tree_scores, const Vector& trust, Matrix& values,
            Vector& variances) const;
};

}  // namespace gpserve
