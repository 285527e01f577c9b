#include "core/trees/pool.h"

#include <algorithm>
#include <cmath>

namespace gpserve {

std::optional<Pool> Pool::Of(RecordReader saved) {
  if (!saved.Has("pool")) return std::nullopt;
  const RecordReader own = saved.Child("pool");
  const Pool pool{own.Number("gp_weight"), own.Number("tree_weight"),
                  own.Number("intercept"), own.Positive("variance_factor"),
                  own.Positive("near"),    own.Positive("remote")};
  RecordReader::Require(pool.remote > 1.01 * pool.near, "remote");
  return pool;
}

Record Pool::Save() const {
  return RecordOf("gp_weight", gp_weight, "tree_weight", tree_weight, "intercept", intercept,
                  "variance_factor", variance_factor, "near", near, "remote", remote);
}

double Pool::Say(double variance) const {
  return variance <= near ? 1
                          : std::max(std::log(remote / variance) / std::log(remote / near), 0.0);
}

void Pool::Join(const Matrix& tree_scores, const Vector& trust, Matrix& values,
                Vector& variances) const {
  for (Index i = 0; i < values.rows(); ++i) {
    const double say = trust[i] * Say(variances[i]);
    auto row = values.row(i).array();
    row += say * (((gp_weight - 1) * row) + (tree_weight * tree_scores.row(i).array()) + intercept);
    variances[i] *= std::lerp(1.0, variance_factor, say);
  }
}

}  // namespace gpserve
