#include "core/models/density/copies.h"

#include <algorithm>
#include <vector>

#include "core/data/column_encoding.h"

namespace gpserve {
namespace {

constexpr double kHarmlessMeanWeight = 1.1;

// Whether most rows share their predictors with a row that has another target.
bool PredictorsRepeat(const TrainingSet& set) {
  Random random(0);
  const Vector direction = Vector::NullaryExpr(set.dimensions(), [&] { return random.Normal(); });
  std::vector<double> shadows(static_cast<size_t>(set.rows()));
  for (Index i = 0; double& shadow : shadows) shadow = set.x.row(i++).cast<double>().dot(direction);
  std::ranges::sort(shadows);
  return 2 * std::ranges::unique(shadows).size() >= shadows.size();
}

// Whether neighbouring values are mostly one or two steps apart. Random ones are far less even.
bool FillsALattice(const Sample& sample) {
  std::vector<double> gaps;
  for (size_t i = 1; i < sample.values().size(); ++i) {
    gaps.push_back(sample.values()[i].value - sample.values()[i - 1].value);
  }
  std::ranges::sort(gaps);
  return gaps.size() < 4 || gaps[gaps.size() / 2] < 2.5 * gaps[gaps.size() / 10];
}

bool IsFunctionOfACategory(const TrainingSet& set) {
  return set.rows() <= set.dimensions() &&
         (set.x.array() == 0 || set.x.array() == kIndicatorHeight).all();
}

}  // namespace

double DiscountForCopies(const TrainingSet& set, const NumericTarget& target) {
  const double mean = set.weights.mean();
  if (mean < kHarmlessMeanWeight || IsFunctionOfACategory(set) ||
      (FillsALattice(target.sample) && PredictorsRepeat(set))) {
    return 1;
  }
  return 1 / mean;
}

}  // namespace gpserve
