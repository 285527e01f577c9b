#include "core/models/classifier/monotone_classifier.h"

#include <algorithm>
#include <cmath>

#include "core/data/record_indices.h"
#include "core/math/special.h"

namespace gpserve {

MonotoneClassifier::Part MonotoneClassifier::Part::Load(RecordReader saved, Index dimensions,
                                                        Index classes) {
  std::vector<Index> features = ReadIndices(saved, "features", dimensions);
  Part part{Classifier::Load(saved.Child("model"), std::ssize(features)), std::move(features)};
  RecordReader::Require(part.model.classes() == classes, "frequencies");
  return part;
}

Record MonotoneClassifier::Part::Save() const {
  return RecordOf("model", model, "features", IndicesToSave(features));
}

MonotoneClassifier::MonotoneClassifier(RecordReader saved, Index dimensions, Index classes)
    : label_(static_cast<Index>(saved.Count("label", static_cast<size_t>(classes - 1)))),
      score_(MonotoneScore::Load(saved.Child("score"), dimensions)),
      latent_(Part::Load(saved.Child("latent"), dimensions, 2)) {
  RecordReader::Require(latent_.model.link().functions() == 1 &&
                            (!latent_.model.members().empty() ||
                             saved.Child("latent").Child("model").Has("structural")),
                        "latent");
  if (classes > 2) others_ = Part::Load(saved.Child("others"), dimensions, classes - 1);
}

void MonotoneClassifier::ForEachLatent(const InputBlock& block, Variance kind,
                                       Classifier::LatentVisitor visit) const {
  const Vector offsets = score_.At(block.x);
  latent_.model.ForEachServedLatent(
      block.WithFeatures(latent_.features), kind,
      [&](Index i, const Vector& mean, double variance, double weight) {
        visit(i, mean.array() + offsets[i], variance, weight);
      });
}

Matrix MonotoneClassifier::WithLabel(const Vector& own, const Matrix& others) const {
  Matrix all(own.size(), others.cols() + 1);
  all.leftCols(label_) = others.leftCols(label_);
  all.col(label_) = own;
  all.rightCols(others.cols() - label_) = others.rightCols(others.cols() - label_);
  return all;
}

Matrix MonotoneClassifier::LogProbabilities(const InputBlock& block) const {
  Matrix two = Matrix::Constant(static_cast<Index>(block.rows()), 2, -INFINITY);
  Vector own(2);
  ForEachLatent(block, Variance::kEstimated,
                [&](Index i, const Vector& mean, double variance, double weight) {
                  const Index row =
                      std::ranges::upper_bound(block.starts, i) - block.starts.begin() - 1;
                  latent_.model.link().LogProbabilities(SpanOf(mean), variance, SpanOf(own));
                  own.array() +=
                      std::log(weight / static_cast<double>(block.count(static_cast<size_t>(row))));
                  for (const Index c : {0, 1}) two(row, c) = LogAdd(two(row, c), own[c]);
                });
  Matrix others = others_ ? others_->model.LogProbabilities(block.WithFeatures(others_->features))
                          : Matrix::Zero(two.rows(), 1);
  others.colwise() += two.col(0);
  return WithLabel(two.col(1), others).cwiseMin(0);
}

// It takes the log odds to be Gaussian.
Matrix MonotoneClassifier::Band(const InputBlock& row, double mass) const {
  double first = 0;
  double second = score_.Variance(row.x).mean();
  ForEachLatent(row, Variance::kExact,
                [&](Index /*row*/, const Vector& mean, double variance, double weight) {
                  weight /= static_cast<double>(row.x.rows());
                  first += weight * mean[0];
                  second += weight * (Square(mean[0]) + variance);
                });
  const double reach =
      std::sqrt(std::max(second - Square(first), 0.0)) * NormalQuantile((1 + mass) / 2);
  const Eigen::Array2d ends = 1 / (1 + Eigen::Array2d(reach - first, -reach - first).exp());
  const Matrix others =
      others_ ? others_->model.Band(row.WithFeatures(others_->features), mass) : Matrix::Ones(2, 1);
  return WithLabel(ends, (1 - ends.reverse()).matrix().asDiagonal() * others);
}

}  // namespace gpserve
