#include "core/insight/leverage.h"

#include <algorithm>
#include <cmath>

#include "core/math/linear_algebra.h"

namespace gpserve {
namespace {

constexpr size_t kLines = 64;
constexpr Index kWaves = 24;  // each has a cosine and a sine

}  // namespace

Leverage::Leverage(const InputSpace& inputs)
    : amplitude_(std::sqrt(inputs.information()->signal_to_noise / 2)) {
  const Features sample = inputs.sample();
  const Matrix x = sample.cast<double>();
  centre_ = x.colwise().mean();
  scale_ = inputs.scale().cast<double>();
  const Vector variances = ColumnVariances(x * scale_.asDiagonal());
  lines_ = OrderOf(-variances);
  lines_.resize(std::min(lines_.size(), kLines));
  scale_ /= std::sqrt(variances(lines_).sum() + 1e-12);
  // The length scales are spread round half of the rows' own spread.
  Random random(0);
  frequencies_ = Normals(lines_.empty() ? 0 : kWaves, std::ssize(lines_), random);
  for (auto wave : frequencies_.rowwise()) wave *= 2 * std::exp(random.Normal() / 2);

  const double observations = inputs.information()->observations;
  const Vector& counts = inputs.training_sample()->counts;
  const double each = observations / counts.sum();
  Matrix basis(x.rows(), 1 + std::ssize(lines_) + (2 * frequencies_.rows()));
  for (Index i = 0; i < x.rows(); ++i)
    basis.row(i) = std::sqrt(each * counts[i]) * BasisAt(sample.row(i)).transpose();
  Matrix precision = basis.transpose() * basis;
  // What the sample lacks may well be in the other rows, as a rare category is.
  const double unseen = std::max(1 - (1 / each), 0.0) / counts.sum();
  precision.diagonal().array() += 1 + (unseen * precision.diagonal().mean());
  whitening_ = InverseCholesky(precision);
}

Vector Leverage::BasisAt(const Eigen::RowVectorXf& row) const {
  const Vector lines =
      (row.cast<double>() - centre_).cwiseProduct(scale_).transpose().eval()(lines_);
  const Eigen::ArrayXd angles = frequencies_.lazyProduct(lines);
  const double height = amplitude_ / std::sqrt(static_cast<double>(kWaves));
  Vector basis(1 + lines.size() + (2 * angles.size()));
  basis[0] = 1;
  basis.segment(1, lines.size()) = amplitude_ * lines;
  basis.segment(1 + lines.size(), angles.size()) = height * angles.cos();
  basis.tail(angles.size()) = height * angles.sin();
  return basis;
}

std::vector<Loading> Leverage::LoadingsAt(const Eigen::RowVectorXf& row) const {
  const Vector basis = BasisAt(row);
  Vector weights = Vector::NullaryExpr(
      basis.size(), [&](Index k) { return whitening_.row(k).head(k + 1).dot(basis.head(k + 1)); });
  weights /= std::sqrt(1 + weights.squaredNorm());
  std::vector<Loading> loadings;
  for (const double weight : weights) loadings.push_back({loadings.size(), weight});
  return loadings;
}

}  // namespace gpserve
