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
constexpr size_t kMostProducts = 120;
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

Vector WidthsOf(const Vector& knots) {
  return knots.tail(knots.size() - 1) - knots.head(knots.size() - 1);
}

// Between the segments, under an Ornstein-Uhlenbeck process.
Matrix SlopeCorrelations(const Vector& knots, double length) {
  const Vector middles = knots.head(knots.size() - 1) + (WidthsOf(knots) / 2);
  return Matrix::NullaryExpr(middles.size(), middles.size(), [&](Index a, Index b) {
    return std::exp(-std::abs(middles[a] - middles[b]) / length);
  });
}

// Each weight is the rise over one segment. The slopes are a constant plus such a process, and the
// outer segments go on beyond the data.
void AddSpline(Index feature, std::vector<double> knots, int direction, SplineDesign& design) {
  const Index segments = std::ssize(knots) - 1;
  const Matrix correlations = SlopeCorrelations(ToVector(knots), kBendLength);
  const double reach = kReachBeyond * (knots.back() - knots.front());
  knots.front() -= reach;
  knots.back() += reach;
  const Vector widths = WidthsOf(ToVector(knots));
  const Matrix line = widths * widths.transpose();
  const Matrix bend = line.cwiseProduct(correlations);
  design.components.push_back({SplineDesign::kLine, feature, design.basis.size(), line, 0.3});
  if (segments > 1)
    design.components.push_back({SplineDesign::kBend, feature, design.basis.size(), bend, 0.05});
  for (size_t k = 1; k < knots.size(); ++k)
    AddFunction(AddRamp({feature, knots[k - 1], knots[k]}, design), 0, direction, design);
}

// A feature's knots, and the way in which its ramps go: up for 1, and down for -1.
struct Side {
  Index feature = 0;
  std::span<const double> knots;
  int way = 1;
};

// Adds a ramp for each segment. Returns the number of the first, and the prior of their weights.
std::pair<Index, Matrix> AddRamps(const Side& side, SplineDesign& design) {
  const Index first = std::ssize(design.basis.ramps) + 1;
  for (size_t k = 1; k < side.knots.size(); ++k) {
    const size_t from = side.way > 0 ? k - 1 : k;
    AddRamp({side.feature, side.knots[from], side.knots[(2 * k) - 1 - from]}, design);
  }
  const Vector knots = ToVector(side.knots);
  const Vector shares = WidthsOf(knots) / (side.knots.back() - side.knots.front());
  return {first,
          (shares * shares.transpose()).cwiseProduct(SlopeCorrelations(knots, 3 * kBendLength))};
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
    const std::vector<double> own = KnotsOf(set, features[a], segments);
    const std::vector<double> other = KnotsOf(set, features[b], segments);
    for (const int way : {1, -1}) {
      // If both have a direction, both ramps follow theirs, or else both and the sign oppose them.
      const int sign = direction(b) == 0 ? direction(a) : way;
      AddProducts({features[a], own, sign * direction(a)},
                  {features[b], other, direction(b) == 0 ? way : way * direction(b)}, sign, design);
    }
  }
}

}  // namespace

SplineDesign SplineDesign::Of(const TrainingSet& set, const Vector& targets,
                              std::span<const int> directions) {
  const std::vector<Index> features = SplineFeatures(set, targets, directions);
  const size_t segments =
      std::clamp<size_t>(std::min(static_cast<size_t>(std::sqrt(set.rows()) / 2),
                                  kMostSegments / (features.size() + 1)),
                         3, 24);
  SplineDesign design;
  for (const Index j : features)
    AddSpline(j, KnotsOf(set, j, segments), directions[static_cast<size_t>(j)], design);
  AddAllProducts(set, features, directions, design);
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
