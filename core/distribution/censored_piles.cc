#include "core/distribution/censored_piles.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gpserve {

MassLabels AssignToMasses(const TrainingSet& set, const std::vector<double>& masses) {
  const auto place_of = [&](double y) {
    return static_cast<int>(std::ranges::find(masses, y) - masses.begin());
  };
  MassLabels assigned{set.targets.unaryExpr(place_of), Vector::Zero(set.rows())};
  if (!set.structure.censored) return assigned;

  // From the longest row down, the chance of each label for one that has lasted so far. At a tie, a
  // censored row is the longer.
  std::vector<Index> order = Iota(set.rows());
  std::ranges::stable_sort(order, std::greater(), [&](Index i) {
    return std::pair(set.targets[i], set.structure.OfRow(i).censored);
  });
  Vector chances = Vector::Unit(std::ssize(masses) + 1, std::ssize(masses));
  double at_risk = 0;
  double level = 0.5;
  for (const Index i : order) {
    int& label = assigned.labels[i];
    at_risk += set.weights[i];
    if (!set.structure.OfRow(i).censored) {
      const double hazard = set.weights[i] / at_risk;
      chances *= 1 - hazard;
      chances[label] += hazard;
      continue;
    }
    // Evenly spread levels add less noise than random ones.
    level = std::fmod(level + std::numbers::phi, 1.0);
    label = 0;
    for (double passed = chances[0]; passed <= level && label + 1 < chances.size();)
      passed += chances[++label];
    assigned.log_chances[i] = std::log(std::max(chances[label], 1e-9));
  }
  return assigned;
}

}  // namespace gpserve
