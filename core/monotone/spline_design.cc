#include "core/monotone/spline_design.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

namespace gpserve {
namespace {

// A fit takes time as the square of the basis, so a wide table gets coarser splines, and leaves its
// weakest free features to the trees and the GP.
constexpr size_t kMostFreeSplines = 80;
constexpr size_t kMostSegments = 240;
constexpr size_t kMostProducts = 60;
constexpr Index kRowsForKnots = 5000;

constexpr double kReachBeyond = 2;   // in widths of the data, as far as an Extrapolation goes
constexpr double kBendLength = 1.5;  // over which a slope changes, in standard deviations
constexpr double kInterceptVariance = 1e4;

// The monotone features, and then the others by their correlation with the targets.
std::vector<Index> SplineFeatures(const TrainingSet& set, const Vector& targets,
                                  std::span<const int> directions) {
  const Features x = set.First(kRowsForKnots);
  std::vector<std::pair<double, Index>> ranked;
  size_t most = kMostFreeSplines;
  for (Index j = 0; j < x.cols(); ++j) {
    if (x.col(j).minCoeff() == x.col(j).maxCoeff()) continue;
    const Vector centred = x.col(j).cast<double>().array() - x.col(j).cast<double>().mean();
    const bool monotone = directions[static_cast<size_t>(j)] != 0;
    ranked.emplace_back(
        monotone ? -INFINITY : -std::abs(centred.normalized().dot(targets.head(x.rows()))), j);
    most += monotone ? 1 : 0;
  }
  std::ranges::sort(ranked);
  std::vector<Index> features(std::min(ranked.size(), most));
  for (size_t k = 0; Index & feature : features) feature = ranked[k++].second;
  return features;
}

// Distinct quantiles, from the least value to the greatest.
std::vector<double> KnotsOf(const TrainingSet& set, Index feature, size_t segments) {
  const Features x = set.First(kRowsForKnots);
  std::vector<double> sorted(x.col(feature).begin(), x.col(feature).end());
  std::ranges::sort(sorted);
  std::vector<double> knots;
  for (size_t k = 0; k <= segments; ++k)
    knots.push_back(sorted[k * (sorted.size() - 1) / segments]);
  knots.erase(std::ranges::unique(knots).begin(), knots.end());
  return knots;
}

Index AddRamp(RampBasis::Ramp ramp, SplineDesign& design) {
  design.basis.ramps.push_back(ramp);
  return std::ssize(design.basis.ramps);
}

void AddFunction(Index left, Index right, int sign, SplineDesign& design) {
  design.basis.left.push_back(left);
  design.basis.right.push_back(right);
  design.signs.push_back(sign);
}

// Each weight is the rise over one segment. The slopes are a constant plus an Ornstein-Uhlenbeck
// process, and the outer segments go on beyond the data.
void AddSpline(Index feature, std::vector<double> knots, int direction, SplineDesign& design) {
  const Index segments = std::ssize(knots) - 1;
  const Vector middles = (ToVector(knots).head(segments) + ToVector(knots).tail(segments)) / 2;
  const double reach = kReachBeyond * (knots.back() - knots.front());
  knots.front() -= reach;
  knots.back() += reach;
  const Vector widths = ToVector(knots).tail(segments) - ToVector(knots).head(segments);
  const Matrix line = widths * widths.transpose();
  const Matrix bend = Matrix::NullaryExpr(segments, segments, [&](Index a, Index b) {
    return line(a, b) * std::exp(-std::abs(middles[a] - middles[b]) / kBendLength);
  });
  design.components.push_back({SplineDesign::kLine, feature, design.basis.size(), line, 0.3});
  if (segments > 1)
    design.components.push_back({SplineDesign::kBend, feature, design.basis.size(), bend, 0.05});
  for (size_t k = 1; k < knots.size(); ++k)
    AddFunction(AddRamp({feature, knots[k - 1], knots[k]}, design), 0, direction, design);
}

// A product of ramps is never negative, so it follows each of them. These let the slope along a
// monotone feature grow towards either end of another, and keep any direction that has.
void AddProducts(const RampBasis::Ramp& own, int direction, const RampBasis::Ramp& other,
                 int others_direction, SplineDesign& design) {
  const auto ramp = [&](const RampBasis::Ramp& rising, int way) {
    return AddRamp(way > 0 ? rising : RampBasis::Ramp{rising.feature, rising.to, rising.from},
                   design);
  };
  for (const int way : {1, -1}) {
    const int sign = others_direction == 0 ? direction : way;
    design.components.push_back(
        {SplineDesign::kProduct, own.feature, design.basis.size(), Matrix::Ones(1, 1), 0.3});
    const Index left = ramp(own, sign * direction);
    AddFunction(left, ramp(other, others_direction == 0 ? way : way * others_direction), sign,
                design);
  }
}

}  // namespace

SplineDesign SplineDesign::Of(const TrainingSet& set, const Vector& targets,
                              std::span<const int> directions) {
  const std::vector<Index> features = SplineFeatures(set, targets, directions);
  const auto direction = [&](Index j) { return directions[static_cast<size_t>(j)]; };
  const size_t segments =
      std::clamp<size_t>(std::min(static_cast<size_t>(std::sqrt(set.rows()) / 2),
                                  kMostSegments / (features.size() + 1)),
                         3, 24);
  SplineDesign design;
  std::vector<RampBasis::Ramp> spans;
  for (const Index j : features) {
    const std::vector<double> knots = KnotsOf(set, j, segments);
    AddSpline(j, knots, direction(j), design);
    spans.push_back({j, knots.front(), knots.back()});
  }
  const size_t most = design.signs.size() + kMostProducts;
  for (size_t b = 1; b < spans.size(); ++b) {
    for (size_t a = 0; a < b && direction(features[a]) != 0 && design.signs.size() < most; ++a)
      AddProducts(spans[a], direction(features[a]), spans[b], direction(features[b]), design);
  }
  return design;
}

Matrix SplineDesign::PriorPrecision() const {
  Matrix covariance = Matrix::Zero(basis.size(), basis.size());
  covariance(0, 0) = kInterceptVariance;
  for (const Component& each : components)
    covariance.block(each.first, each.first, each.shape.rows(), each.shape.rows()) +=
        each.variance * each.shape;
  covariance.diagonal() *= 1 + 1e-9;
  return covariance.llt().solve(Matrix::Identity(basis.size(), basis.size()));
}

}  // namespace gpserve
