#include "core/math/balanced_normals.h"

#include <cmath>
#include <vector>

#include "core/math/random.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr Index kPairs = kBalancedDraws / 2;
constexpr Index kRuns = 16;
constexpr Index kVariables = 9 * kPairs;

// Shuffled normal scores, made orthogonal in turn, so that the first stay the nearest to them.
Matrix OrthogonalScores(Random& random) {
  std::vector<double> scores(kPairs);
  for (Index k = 0; double& score : scores) score = NormalScore(k++, kBalancedDraws);
  Matrix variables(kPairs, kPairs);
  for (Index j = 0; j < kPairs; ++j) {
    random.Shuffle(scores);
    auto own = variables.row(j);
    own = ToVector(scores).unaryExpr(
        [&](double score) { return random.Below(2) == 0 ? score : -score; });
    for (Index earlier = 0; earlier < j; ++earlier)
      own -= own.dot(variables.row(earlier)) * variables.row(earlier);
    own.normalize();
  }
  return std::sqrt(static_cast<double>(kPairs)) * variables.transpose();
}

FloatMatrix AllDraws() {
  Random random(1);
  FloatMatrix draws(kRuns * kBalancedDraws, kVariables);
  for (Index first = 0; first < draws.rows(); first += kBalancedDraws) {
    for (Index left = 0; left < kVariables; left += kPairs) {
      const FloatMatrix scores = OrthogonalScores(random).cast<float>();
      for (Index k = 0; k < kBalancedDraws; ++k)
        draws.row(first + k).segment(left, kPairs) =
            (k % 2 == 0 ? 1.0F : -1.0F) * scores.row(k / 2);
    }
  }
  return draws;
}

}  // namespace

std::span<const float> BalancedNormals(Index draw) {
  static const FloatMatrix kDraws = AllDraws();
  return SpanOf(kDraws.row(draw % kDraws.rows()));
}

}  // namespace gpserve
