#include "core/monotone/monotone_score.h"

#include <algorithm>
#include <cmath>

#include "core/data/record_indices.h"
#include "core/data/record_matrix.h"

namespace gpserve {

RampBasis RampBasis::Load(RecordReader saved, Index dimensions) {
  const std::vector<Index> features = ReadIndices(saved, "features", dimensions);
  const std::vector<double>& ends = saved.Array("ends", 2 * features.size());
  RampBasis basis{{},
                  ReadIndices(saved, "left", std::ssize(features) + 1),
                  ReadIndices(saved, "right", std::ssize(features) + 1)};
  RecordReader::Require(!basis.left.empty() && basis.left.size() == basis.right.size(), "right");
  for (size_t k = 0; k < features.size(); ++k) {
    const Ramp& ramp = basis.ramps.emplace_back(features[k], ends[2 * k], ends[(2 * k) + 1]);
    RecordReader::Require(std::isnormal(ramp.to - ramp.from), "ends");
  }
  return basis;
}

Record RampBasis::Save() const {
  std::vector<Index> features;
  std::vector<double> ends;
  for (const auto& [feature, from, to] : ramps) {
    features.push_back(feature);
    ends.insert(ends.end(), {from, to});
  }
  return RecordOf("features", IndicesToSave(features), "ends", ends, "left", IndicesToSave(left),
                  "right", IndicesToSave(right));
}

Matrix RampBasis::At(Features x) const {
  Matrix values(x.rows(), size());
  Vector heights = Vector::Ones(std::ssize(ramps) + 1);
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index k = 1; const auto& [feature, from, to] : ramps)
      heights[k++] = std::clamp((x(i, feature) - from) / (to - from), 0.0, 1.0);
    for (size_t k = 0; double& value : SpanOf(values.row(i))) {
      value = heights[left[k]] * heights[right[k]];
      ++k;
    }
  }
  return values;
}

MonotoneScore MonotoneScore::Load(RecordReader saved, Index dimensions) {
  MonotoneScore score{
      RampBasis::Load(saved.Child("basis"), dimensions), ToVector(saved.Array("weights")), {}};
  const Index size = score.basis.size();
  RecordReader::Require(score.weights.size() == size && score.weights.cwiseAbs().maxCoeff() < 1e20,
                        "weights");
  score.deviations =
      ReadMatrix<double>(saved, "deviations", std::ssize(saved.Array("deviations")) / size);
  RecordReader::Require(
      score.deviations.rows() == size && score.deviations.cwiseAbs().maxCoeff() < 1e20,
      "deviations");
  score.intercept = saved.Number("intercept");
  score.scale = saved.Positive("scale");
  RecordReader::Require(std::abs(score.intercept) < 1e20 && score.scale < 1e20, "scale");
  if (saved.Has("forest")) {
    score.forest = std::make_shared<Forest>(saved.Child("forest"), dimensions, 1);
    score.share_of_trees = saved.Positive("share_of_trees");
    RecordReader::Require(score.share_of_trees <= 1, "share_of_trees");
  }
  return score;
}

Record MonotoneScore::Save() const {
  return RecordOf("basis", basis, "weights", weights, "deviations", deviations, "forest", forest,
                  "share_of_trees", share_of_trees, "intercept", intercept, "scale", scale);
}

Vector MonotoneScore::At(Features x) const {
  // Row by row, so that a row gets the same bits alone as in a batch.
  Vector scores = Vector::NullaryExpr(
      x.rows(), [&](Index i) { return basis.At(x.middleRows(i, 1)).row(0).dot(weights); });
  if (forest) scores = ((1 - share_of_trees) * scores) + (share_of_trees * forest->At(x));
  return intercept + (scale * scores.array());
}

Vector MonotoneScore::Variance(Features x) const {
  return (scale * basis.At(x).lazyProduct(deviations)).rowwise().squaredNorm();
}

}  // namespace gpserve
