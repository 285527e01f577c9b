#pragma once

#include <optional>
#include <span>

#include "core/predict/pareto_front.h"

namespace gpserve {

// Ranks candidates by a query's goal and rule.
struct Merit {
  // A higher one is better.
  double Of(const Assessment& run) const;
  // That of a level this many standard deviations better than the mean, for the first aim.
  double At(const Assessment& run, double z) const;
  // What is reported for a run of this merit.
  double Score(const Assessment& run, double merit) const;

  std::span<const Aim> aims;
  Rule rule = Rule::kAuto;                // which it stays for the goal of learning
  std::optional<ParetoFront> front = {};  // for expected improvement
};

}  // namespace gpserve
