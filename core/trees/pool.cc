#include "core/trees/pool.h"

#include <algorithm>
#include <cmath>

namespace gpserve {

std::optional<Pool> Pool::Of(RecordReader saved) {
  if (!saved.Has("pool")) return std::nullopt;
  const RecordReader own = saved.Child("pool");
  const Pool pool{own.Number("gp_weight"),         own.Number("tree_weight"),
                  own.Number("intercept"),         own.Number("disagreement"),
                  own.Positive("variance_factor"), own.Positive("near"),
                  own.Positive("remote")};
  RecordReader::Require(pool.remote > 1.01 * pool.near, "remote");
  RecordReader::Require(pool.disagreement >= 0, "disagreement");
  return pool;
}

Record Pool::Save() const {
  return RecordOf("gp_weight", gp_weight, "tree_weight", tree_weight, "intercept", intercept,
                  "disagreement", disagreement, "variance_factor", variance_factor, "near", near,
                  "remote", remote);
}

double Pool::TreeFactor(double variance) const {
  return variance <= near ? 1
                          : std::max(std::log(remote / variance) / std::log(remote / near), 0.0);
}

void Pool::Join(const Matrix& tree_scores, const Vector& in_range, Matrix& values,
                Vector& variances) const {
  // Nothing has tried the trees outside their range, so there all that they change is soon in
  // doubt.
  constexpr double kOnsetOfDoubt = 10;
  for (Index i = 0; i < values.rows(); ++i) {
    const double factor = in_range[i] * TreeFactor(variances[i]);
    auto row = values.row(i).array();
    const auto trees = tree_scores.row(i).array();
    const auto change = factor * (((gp_weight - 1) * row) + (tree_weight * trees) + intercept);
    const double pooled =
        variance_factor * (variances[i] + (disagreement * (trees - row).square().mean()));
    variances[i] = std::lerp(variances[i], pooled, factor) +
                   (std::min(kOnsetOfDoubt * (1 - in_range[i]), 1.0) * change.square().mean());
    row += change;
  }
}

}  // namespace gpserve
