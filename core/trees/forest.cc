#include "core/trees/forest.h"

#include <algorithm>

#include "core/data/record_matrix.h"
#include "core/trees/descent.h"

namespace gpserve {

Range Range::Of(Features x, const Vector& gains) {
  constexpr double kFullShare = 0.05;  // of the gains, with which a feature counts in full
  Range range{x.colwise().minCoeff(), x.colwise().maxCoeff(), {}};
  const Eigen::ArrayXd useful = gains.cwiseMax(0);
  const Eigen::RowVectorXf weights =
      (useful / ((kFullShare * useful.sum()) + 1e-300)).min(1).cast<float>();
  range.scale = weights.cwiseQuotient((range.high - range.low).cwiseMax(1e-6F));
  return range;
}

Forest::Forest(std::span<const Tree> trees, Range range) : range_(std::move(range)) {
  const Index leaves = trees.front().leaves.rows();
  features_.setZero(std::ssize(trees.front().cuts), Padded(std::ssize(trees)));
  thresholds_.setZero(features_.rows(), features_.cols());
  leaves_.setZero((leaves * std::ssize(trees)) + kPadding, trees.front().leaves.cols());
  for (Index t = 0; const Tree& tree : trees) {
    for (Index level = 0; const auto& [feature, threshold] : tree.cuts) {
      features_(level, t) = static_cast<int32_t>(feature);
      thresholds_(level++, t) = threshold;
    }
    leaves_.middleRows(leaves * t++, leaves) = tree.leaves;
  }
}

Forest::Forest(RecordReader saved, Index dimensions, Index outputs) {
  const auto depth = static_cast<Index>(saved.Count("depth", Tree::kMostDepth));
  leaves_ = ReadMatrix<float>(saved, "leaves", outputs);
  const Index count = leaves_.rows() >> depth;
  const FloatMatrix features = ReadMatrix<float>(saved, "features", count);
  thresholds_ = PaddedCopy<float>(ReadMatrix<float>(saved, "thresholds", count));
  RecordReader::Require(count > 0 && count << depth == leaves_.rows(), "leaves");
  RecordReader::Require(depth > 0 && features.rows() == depth && thresholds_.rows() == depth,
                        "depth");
  RecordReader::Require(
      features.minCoeff() >= 0 && features.maxCoeff() < static_cast<float>(dimensions), "features");
  RecordReader::Require(leaves_.cwiseAbs().maxCoeff() < 1e20F, "leaves");  // so sums are finite
  features_ = PaddedCopy<int32_t>(features);
  leaves_.conservativeResizeLike(FloatMatrix::Zero(leaves_.rows() + kPadding, outputs));
  const auto read = [&](const std::string& name) {
    return Eigen::RowVectorXf::Map(saved.Array<float>(name, static_cast<size_t>(dimensions)).data(),
                                   dimensions);
  };
  range_ = {read("low"), read("high"), read("scale")};
}

Record Forest::Save() const {
  return RecordOf("depth", features_.rows(), "features",
                  FloatMatrix(features_.leftCols(trees()).cast<float>()), "thresholds",
                  FloatMatrix(thresholds_.leftCols(trees())), "leaves",
                  FloatMatrix(leaves_.topRows(leaves_.rows() - kPadding)), "low", range_.low,
                  "high", range_.high, "scale", range_.scale);
}

Vector Forest::InRange(Features x) const {
  constexpr double kRemote = 0.1;  // in widths of the range
  return Vector::NullaryExpr(x.rows(), [&](Index i) {
    const double outside = (range_.low - x.row(i))
                               .cwiseMax(x.row(i) - range_.high)
                               .cwiseProduct(range_.scale)
                               .maxCoeff();
    return outside < kRemote ? std::min(1 - (outside / kRemote), 1.0) : 0;
  });
}

Matrix Forest::At(Features x) const {
  FloatMatrix sums(x.rows(), outputs());
  SumLeaves(
      {RowsOf(features_.leftCols(trees())), RowsOf(thresholds_.leftCols(trees())), RowsOf(leaves_)},
      RowsOf(x), MutableRowsOf(sums));
  return sums.cast<double>();
}

}  // namespace gpserve
