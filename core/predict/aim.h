#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "core/predict/objective.h"

namespace gpserve {

// What experiments want of one target: a goal, or else that their results lie in a range.
struct Aim {
  std::unique_ptr<Objective> objective;
  const InputSpace* inputs = nullptr;
  // Those that the model has learned from, or a sample of them. All aims have the same, each in its
  // own features.
  FloatMatrix runs;
  Goal goal = Goal::kAuto;
  std::optional<Interval> required = {};
  std::string target = {};  // if the model has several

  double direction() const { return goal == Goal::kMinimize ? -1 : 1; }
};

// What is believed about one run.
struct Assessment {
  absl::InlinedVector<Prospect, 1> prospects;  // for each aim
  bool tried = false;                          // whether to try it would only repeat a run

  // That it meets every requirement.
  double Chance(std::span<const Aim> aims) const {
    double chance = 1;
    for (size_t k = 0; k < aims.size(); ++k) {
      if (aims[k].required) chance *= aims[k].objective->Chance(prospects[k], *aims[k].required);
    }
    return chance;
  }
};

}  // namespace gpserve
