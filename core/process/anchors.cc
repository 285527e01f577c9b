#include <algorithm>
#include <cmath>
#include <vector>

#include "core/process/layout.h"

namespace gpserve {
namespace {

constexpr Index kRowsPerAnchor = 10;
constexpr int kLloydPasses = 2;
constexpr Index kRowsAtOnce = 256;

FloatMatrix PickRows(Features x, const std::vector<Index>& rows) {
  return x(rows, Eigen::seqN(0, x.cols()));
}

struct Candidates {
  std::vector<Index> rows;
  Eigen::ArrayXf weights;
};

// Keeps about `most` rows, each with a chance in proportion to its weight.
Candidates Thin(const Vector& weights, Index most, Random& random) {
  const double bar = weights.size() > most ? weights.sum() / static_cast<double>(most) : 0;
  Candidates kept;
  for (Index i = 0; i < weights.size(); ++i) {
    if (weights[i] >= bar * random.Uniform()) kept.rows.push_back(i);
  }
  kept.weights = (weights(kept.rows).array().max(bar) / weights.mean()).cast<float>();
  return kept;
}

// Picks an index with a chance in proportion to its weight, or -1 if all weights are 0.
Index Draw(const Eigen::ArrayXf& weights, Random& random) {
  constexpr Index kRun = 128;  // whole runs are skipped by vectorised sums
  double left = random.Uniform() * weights.sum();
  Index first = 0;
  for (; first + kRun < weights.size(); first += kRun) {
    const double run = weights.segment(first, kRun).sum();
    if (run >= left) break;
    left -= run;
  }
  for (Index i = first; i < weights.size(); ++i) {
    if ((left -= weights[i]) <= 0 && weights[i] > 0) return i;
  }
  Index heaviest = 0;
  return weights.maxCoeff(&heaviest) > 0 ? heaviest : -1;
}

// k-means++: each seed is likely to be far from those before it.
std::vector<Index> Seed(const FloatMatrix& points, const Eigen::ArrayXf& weights, Index count,
                        Random& random, Job& job) {
  const FloatMatrix by_feature = PaddedCopy<float>(points.transpose());
  FloatMatrix distances(1, by_feature.cols());
  Eigen::ArrayXf nearest = Eigen::ArrayXf::Constant(points.rows(), INFINITY);
  Eigen::ArrayXf chances = weights;
  std::vector<Index> seeds;
  while (std::ssize(seeds) < count) {
    job.Checkpoint();
    const Index seed = Draw(chances, random);
    if (seed < 0) break;
    seeds.push_back(seed);
    Simd<float>().SquaredDistances(RowsOf(points.middleRows(seed, 1)), RowsOf(by_feature),
                                   MutableRowsOf(distances));
    nearest = nearest.min(distances.row(0).head(points.rows()).transpose().array());
    // The root keeps a few stray rows from taking many anchors.
    chances = weights * nearest.sqrt();
  }
  return seeds;
}

void Lloyd(const FloatMatrix& points, const Eigen::ArrayXf& weights, FloatMatrix& centres,
           Job& job) {
  const FloatMatrix by_feature = PaddedCopy<float>(centres.transpose());
  Eigen::VectorXi nearest(points.rows());
  ForBlocks(job, points.rows(), kRowsAtOnce, [&](Index first, Index count) {
    constexpr Index kRows = 4;
    FloatMatrix distances(kRows, by_feature.cols());
    for (Index i = 0; i < count; ++i) {
      if (i % kRows == 0) {
        Simd<float>().SquaredDistances(
            RowsOf(points.middleRows(first + i, std::min(kRows, count - i))), RowsOf(by_feature),
            MutableRowsOf(distances));
      }
      const auto row = SpanOf(distances.row(i % kRows).head(centres.rows()));
      nearest[first + i] =
          static_cast<int>(std::ranges::find(row, Simd<float>().Min(row)) - row.begin());
    }
  });
  FloatMatrix sums = FloatMatrix::Zero(centres.rows(), centres.cols());
  Eigen::ArrayXf mass = Eigen::ArrayXf::Zero(centres.rows());
  for (Index i = 0; i < points.rows(); ++i) {
    sums.row(nearest[i]) += weights[i] * points.row(i);
    mass[nearest[i]] += weights[i];
  }
  for (Index j = 0; j < centres.rows(); ++j) {
    if (mass[j] > 0) centres.row(j) = sums.row(j) / mass[j];
  }
}

}  // namespace

FloatMatrix PlaceAnchors(Features x, const Vector& weights, const Vector& inverse_lengths,
                         Index count, Random& random, Job& job) {
  if (x.cols() == 0) return {};
  const Candidates candidates = Thin(weights, kRowsPerAnchor * count, random);
  const Eigen::RowVectorXf scale = inverse_lengths.cast<float>();
  const FloatMatrix rows = PickRows(x, candidates.rows);
  const FloatMatrix points = rows * scale.asDiagonal();
  const std::vector<Index> seeds = Seed(points, candidates.weights, count, random, job);
  if (std::ssize(seeds) < count || count >= x.rows()) return PickRows(rows, seeds);

  FloatMatrix centres = PickRows(points, seeds);
  for (int pass = 0; pass < kLloydPasses; ++pass) Lloyd(points, candidates.weights, centres, job);
  return centres * scale.cwiseInverse().asDiagonal();
}

}  // namespace gpserve
