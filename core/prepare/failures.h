#pragma once

#include <utility>

#include "absl/functional/function_ref.h"
#include "core/prepare/preparation.h"

namespace gpserve {

// Gaussian noise cannot explain a trial that went wrong, so one such row would leave a regression
// nothing else to see.

// Takes out of the set each row whose target is a marker such as 1e6, or gives it the nearest sound
// target.
void TameFailures(Prepared& prepared);

// Fits a regression to the first set. Returns the held-out log scores of its rows, and the log
// scores of the second's.
using FitAndScoreBoth =
    absl::FunctionRef<std::pair<Vector, Vector>(const TrainingSet&, const TrainingSet&)>;

// Takes out of the set any lone rows that spoil the fit whose held-out scores are given, if a fit
// to the rest finds them all but impossible and everything else ordinary. Returns whether there
// were any.
bool LeaveOutAccidents(const Vector& scores, FitAndScoreBoth fit, Prepared& prepared);

}  // namespace gpserve
