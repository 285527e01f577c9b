#include "core/predict/landmarks.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/process/layout.h"

namespace gpserve {
namespace {

constexpr Index kDonors = 128;
constexpr Index kCentres = 128;
constexpr Index kSampledRows = 1024;
constexpr Index kSampledCells = 50'000;
constexpr Index kProbes = 300;
constexpr double kEvenShare = 0.1;       // so that no feature counts for nothing
constexpr float kShortestReach = 0.25F;  // in standard deviations

// The distance within which nine rows in ten have a landmark other than themselves.
float Reach(const FloatMatrix& rows, const FloatMatrix& landmarks) {
  const FloatMatrix by_feature = PaddedCopy<float>(landmarks.transpose());
  FloatMatrix distances(rows.rows(), by_feature.cols());
  Simd<float>().SquaredDistances(RowsOf(rows), RowsOf(by_feature), MutableRowsOf(distances));
  std::ranges::replace(SpanOf(distances), 0.0F, INFINITY);
  std::vector<float> nearest;
  for (Index i = 0; i < rows.rows(); ++i) {
    nearest.push_back(Simd<float>().Min(SpanOf(distances.row(i).head(landmarks.rows()))));
  }
  std::ranges::sort(nearest);
  const float reach = std::sqrt(nearest[nearest.size() * 9 / 10]);
  return std::isfinite(reach) ? std::max(reach, kShortestReach) : kShortestReach;
}

}  // namespace

Landmarks FindLandmarks(const TrainingSet& set, const Vector& shares, FitContext context) {
  const Index d = set.dimensions();
  if (d == 0) return {.points = {}, .scale = {}, .sample = set.First(kDonors)};
  const Vector metric =
      (((1 - kEvenShare) * shares.array()) + (kEvenShare / static_cast<double>(d))).sqrt();
  Landmarks landmarks{
      .points = set.First(kDonors + kCentres), .donors = 0, .scale = metric.cast<float>()};
  landmarks.donors = landmarks.points.rows();
  landmarks.sample = set.First(std::clamp(kSampledCells / d, kDonors, kSampledRows));
  if (set.rows() > kDonors + kCentres) {
    const FloatMatrix centres = PlaceAnchors(set.x, Vector::Ones(set.rows()), metric, kCentres,
                                             context.random, context.job);
    landmarks.donors = kDonors;
    landmarks.points.conservativeResize(kDonors + centres.rows(), d);
    landmarks.points.bottomRows(centres.rows()) = centres;
  }
  const auto scale = landmarks.scale.asDiagonal();
  landmarks.scale /=
      Reach(set.x.bottomRows(std::min(set.rows(), kProbes)) * scale, landmarks.points * scale);
  landmarks.scale_for_levels = Eigen::RowVectorXf::NullaryExpr(d, [&](Index j) {
    return set.structure.OfFeature(j) == Role::kTrend ? 0 : landmarks.scale[j];
  });
  return landmarks;
}

}  // namespace gpserve
