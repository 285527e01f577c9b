#pragma once

#include "core/inference/sites.h"
#include "core/structure/structural_model.h"
#include "core/train/trainer.h"

namespace gpserve {

struct StructuralProblem {
  const TrainingSet& set;
  const Likelihood& likelihood;  // whose latent values are of about unit size
  Index classes = 0;
  Adaptation adapt = [](const Marginals&) {};
  Vector start = Vector::Zero(1);  // a guess at each function
  bool sketch = false;             // whether it is only to be compared with others
  Engine engine = Engine::kStructural;
  bool of_counts = false;  // of events or successes, whose trees learn the rates
};

struct FittedStructure {
  StructuralModel model;
  Marginals held_out;  // of the first rows, each without itself
  Report report;       // its evidence is that of the series, or else the sum of the held-out scores
};

// By expectation propagation. The terms and the group effects are fitted together, with rough terms
// of the time. A series then takes the place of those, and the rest is fitted again around it.
FittedStructure FitStructure(const StructuralProblem& problem, FitContext outer);

}  // namespace gpserve
