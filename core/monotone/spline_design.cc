#include "core/monotone/spline_design.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/special.h"

namespace gpserve {
namespace {

// A fit takes time as the square of the basis, so a wide table gets coarser splines, and leaves its
// weakest free features to the trees and the GP.
constexpr size_t kMostFreeSplines = 80;
constexpr size_t kMostSegments = 240;
constexpr size_t kMostProducts = 120;
constexpr Index kRowsForKnots = 5000;

constexpr double kReachBeyond = 2;   // in widths of the outer segment
constexpr double kBendLength = 1.5;  // over which a slope changes, in standard deviations
constexpr double kInterceptVariance = 1e4;

// The monotone features, and then the others by their correlation with the targets.
std::vector<Index> SplineFeatures(const TrainingSet& set, std::span<const int> directions) {
  const Features x = set.First(kRowsForKnots);
  std::vector<std::pair<double, Index>> ranked;
  size_t most = kMostFreeSplines;
  for (Index j = 0; j < x.cols(); ++j) {
    if (x.col(j).minCoeff() == x.col(j).maxCoeff()) continue;
    const Vector centred = x.col(j).cast<double>().array() - x.col(j).cast<double>().mean();
    const bool monotone = directions[static_cast<size_t>(j)] != 0;
    ranked.emplace_back(
        monotone ? -INFINITY : -std::abs(centred.normalized().dot(set.targets.head(x.rows()))), j);
    most += monotone ? 1 : 0;
  }
  std::ranges::sort(ranked);
  std::vector<Index> features(std::min(ranked.size(), most));
  for (size_t k = 0; Index & feature : features) feature = ranked[k++].second;
  return features;
}

Vector WidthsOf(const Vector& ends) {
  return ends.tail(ends.size() - 1) - ends.head(ends.size() - 1);
}

// Distinct quantiles of a feature, from its least value to its greatest.
struct Knots {
  // They are even in normal scores, so that a long tail gets several.
  Knots(const TrainingSet& set, Index feature, size_t segments) {
    constexpr double kOuterScore = 2.4;
    const Features x = set.First(kRowsForKnots);
    std::vector<double> sorted(x.col(feature).begin(), x.col(feature).end());
    std::ranges::sort(sorted);
    const auto rows = static_cast<double>(sorted.size());
    std::vector<double> chosen = {sorted.front()};
    for (size_t k = 1; k < segments; ++k) {
      const double along = static_cast<double>(k) / static_cast<double>(segments);
      chosen.push_back(
          sorted[static_cast<size_t>(rows * NormalCdf(kOuterScore * ((2 * along) - 1)))]);
    }
    chosen.push_back(sorted.back());
    chosen.erase(std::ranges::unique(chosen).begin(), chosen.end());
    values = ToVector(chosen);
    scores = values.unaryExpr([&](double value) {
      const auto [first, last] = std::ranges::equal_range(sorted, value);
      return NormalQuantile(
          static_cast<double>((first - sorted.begin()) + (last - sorted.begin())) / (2 * rows));
    });
  }

  // Of the segments' rises, if the slope is an Ornstein-Uhlenbeck process. Its scale lies between
  // the values and their normal scores.
  Matrix Covariance(double length) const {
    const Vector middles = scores.head(scores.size() - 1) + (WidthsOf(scores) / 2);
    const Vector widths = WidthsOf(values).cwiseProduct(WidthsOf(scores)).cwiseSqrt();
    return Matrix::NullaryExpr(middles.size(), middles.size(), [&](Index a, Index b) {
      return widths[a] * widths[b] * std::exp(-std::abs(middles[a] - middles[b]) / length);
    });
  }

  Vector values;
  Vector scores;  // the normal ones of their ranks
};

Index AddRamp(RampBasis::Ramp ramp, SplineDesign& design) {
  design.basis.ramps.push_back(ramp);
  return std::ssize(design.basis.ramps);
}

void AddFunction(Index left, Index right, int sign, SplineDesign& design) {
  design.basis.left.push_back(left);
  design.basis.right.push_back(right);
  design.signs.push_back(sign);
}

// Each weight is the rise over one segment. They are those of a line in the values, a line in their
// normal scores, and a bend. The outer segments go on beyond the data.
void AddSpline(Index feature, const Knots& knots, int direction, SplineDesign& design) {
  const Vector widths = WidthsOf(knots.values);
  const Index segments = widths.size();
  Vector ends = knots.values;
  ends[0] -= kReachBeyond * widths[0];
  ends[segments] += kReachBeyond * widths[segments - 1];
  const Vector stretch = WidthsOf(ends).cwiseQuotient(widths);
  const auto add = [&](SplineDesign::Kind kind, const Matrix& shape, double variance) {
    design.components.push_back({kind, feature, design.basis.size(),
                                 stretch.asDiagonal() * shape * stretch.asDiagonal(), variance});
  };
  add(SplineDesign::kLine, widths * widths.transpose(), 0.2);
  if (segments > 1) {
    add(SplineDesign::kLineInRanks, WidthsOf(knots.scores) * WidthsOf(knots.scores).transpose(),
        0.1);
    add(SplineDesign::kBend, knots.Covariance(kBendLength), 0.05);
  }
  for (Index k = 0; k < segments; ++k)
    AddFunction(AddRamp({feature, ends[k], ends[k + 1]}, design), 0, direction, design);
}

// A feature's knots, and the way in which its ramps go: up for 1, and down for -1.
struct Side {
  Index feature = 0;
  const Knots& knots;
  int way = 1;
};

// Adds a ramp for each segment. Returns the number of the first, and the prior of their weights.
std::pair<Index, Matrix> AddRamps(const Side& side, SplineDesign& design) {
  const Index first = std::ssize(design.basis.ramps) + 1;
  const Vector& ends = side.knots.values;
  const Index from = side.way > 0 ? 0 : 1;
  for (Index k = 0; k + 1 < ends.size(); ++k)
    AddRamp({side.feature, ends[k + from], ends[k + 1 - from]}, design);
  const Matrix covariance = side.knots.Covariance(3 * kBendLength);
  return {first, covariance / covariance.sum()};
}

// A product of ramps is never negative, so it follows each of them. These let the slope along a
// monotone feature grow towards one end of another.
void AddProducts(const Side& own, const Side& other, int sign, SplineDesign& design) {
  const auto [left, of_left] = AddRamps(own, design);
  const auto [right, of_right] = AddRamps(other, design);
  const Index n = of_right.rows();
  Matrix shape(of_left.rows() * n, of_left.rows() * n);
  const Index first = design.basis.size();
  for (Index a = 0; a < shape.rows(); ++a) {
    AddFunction(left + (a / n), right + (a % n), sign, design);
    for (Index b = 0; b < shape.rows(); ++b)
      shape(a, b) = of_left(a / n, b / n) * of_right(a % n, b % n);
  }
  design.components.push_back({SplineDesign::kProduct, own.feature, first, std::move(shape), 0.3});
}

// Of each monotone feature with each other one, on as fine a grid as there is room for.
void AddAllProducts(const TrainingSet& set, const std::vector<Index>& features,
                    std::span<const int> directions, SplineDesign& design) {
  const auto direction = [&](size_t k) { return directions[static_cast<size_t>(features[k])]; };
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t b = 1; b < features.size(); ++b) {
    for (size_t a = 0; a < b && direction(a) != 0 && 2 * pairs.size() < kMostProducts; ++a)
      pairs.emplace_back(a, b);
  }
  const size_t room = std::min(kMostProducts, static_cast<size_t>(set.rows()) / 4);
  const size_t segments =
      std::clamp<size_t>(static_cast<size_t>(std::sqrt(room / ((2 * pairs.size()) + 1))), 1, 5);
  for (const auto& [a, b] : pairs) {
    const Knots own(set, features[a], segments);
    const Knots other(set, features[b], segments);
    for (const int way : {1, -1}) {
      // If both have a direction, both ramps follow theirs, or else both and the sign oppose them.
      const int sign = direction(b) == 0 ? direction(a) : way;
      AddProducts({features[a], own, sign * direction(a)},
                  {features[b], other, direction(b) == 0 ? way : way * direction(b)}, sign, design);
    }
  }
}

}  // namespace

SplineDesign SplineDesign::Of(const TrainingSet& set, std::span<const int> directions,
                              bool with_products) {
  const std::vector<Index> features = SplineFeatures(set, directions);
  const size_t segments =
      std::clamp<size_t>(std::min(static_cast<size_t>(std::sqrt(set.rows()) / 2),
                                  kMostSegments / (features.size() + 1)),
                         3, 24);
  SplineDesign design;
  for (const Index j : features)
    AddSpline(j, Knots(set, j, segments), directions[static_cast<size_t>(j)], design);
  if (with_products) AddAllProducts(set, features, directions, design);
  return design;
}

SplineDesign SplineDesign::Releasing(Index feature) const {
  SplineDesign released = *this;
  for (const Component& each : components) {
    if (each.feature == feature)
      std::fill_n(released.signs.begin() + each.first, each.shape.rows(), 0);
  }
  return released;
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
