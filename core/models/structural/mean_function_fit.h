#pragma once

#include "core/models/structural/mean_function.h"
#include "core/structure/structural_fit.h"

namespace gpserve {

struct FittedMeanFunction {
  MeanFunction function;
  Marginals held_out;  // these two are as in FittedStructure
  Report report;
};

// On the problem's engine, which may be a GP's. Its likelihood must have one function.
FittedMeanFunction FitMeanFunction(const StructuralProblem& problem, FitContext context);

}  // namespace gpserve
