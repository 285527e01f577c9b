#include "core/monotone/monotone_score.h"

#include <algorithm>
#include <cmath>

#include "core/data/record_indices.h"
#include "core/data/record_matrix.h"

namespace gpserve {
namespace {

// They are small enough for any sum of them to be finite, even in single precision.
Matrix ReadWeights(RecordReader saved, const std::string& name, Index rows, Index columns) {
  Matrix weights = ReadMatrix<double>(saved, name, columns);
  RecordReader::Require(weights.rows() == rows && weights.cwiseAbs().maxCoeff() < 1e20, name);
  return weights;
}

}  // namespace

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

Matrix RampBasis::Sums(Features x, const Matrix& weights) const {
  Matrix sums = Matrix::Zero(x.rows(), weights.cols());
  for (Index i = 0; i < x.rows(); ++i) {
    const Matrix values = At(x.middleRows(i, 1));
    for (Index k = 0; k < size(); ++k) sums.row(i) += values(0, k) * weights.row(k);
  }
  return sums;
}

SecondLayer SecondLayer::Load(RecordReader saved, Index dimensions, Index earlier_size) {
  RampBasis basis = RampBasis::Load(saved.Child("basis"), dimensions + kIndices);
  Vector weights = ReadWeights(saved, "weights", basis.size(), 1);
  return {ReadWeights(saved, "index_weights", earlier_size, kIndices), std::move(basis),
          std::move(weights)};
}

MonotoneScore MonotoneScore::Load(RecordReader saved, Index dimensions) {
  MonotoneScore score{RampBasis::Load(saved.Child("basis"), dimensions), {}, {}};
  const Index size = score.basis.size();
  score.weights = ReadWeights(saved, "weights", size, 1);
  score.deviations =
      ReadWeights(saved, "deviations", size, std::ssize(saved.Array("deviations")) / size);
  if (saved.Has("second"))
    score.second = SecondLayer::Load(saved.Child("second"), dimensions, size);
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
  return RecordOf("basis", basis, "weights", weights, "deviations", deviations, "second", second,
                  "forest", forest, "share_of_trees", share_of_trees, "intercept", intercept,
                  "scale", scale);
}

Vector MonotoneScore::At(Features x) const {
  Vector scores;
  if (second) {
    FloatMatrix wide(x.rows(), x.cols() + SecondLayer::kIndices);
    wide.leftCols(x.cols()) = x;
    wide.rightCols(SecondLayer::kIndices) = basis.Sums(x, second->index_weights).cast<float>();
    scores = second->basis.Sums(wide, second->weights);
  } else {
    scores = basis.Sums(x, weights);
  }
  if (forest) scores = ((1 - share_of_trees) * scores) + (share_of_trees * forest->At(x));
  return intercept + (scale * scores.array());
}

Vector MonotoneScore::Variance(Features x) const {
  return (scale * basis.At(x).lazyProduct(deviations)).rowwise().squaredNorm();
}

}  // namespace gpserve
