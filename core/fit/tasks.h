#pragma once

#include <memory>

#include "core/insight/predictive.h"
#include "core/predict/input_space.h"
#include "core/prepare/preparation.h"
#include "core/train/trainer.h"

namespace gpserve {

// Each of these fits the model of a prepared table, and completes its summary.
std::shared_ptr<const Predictive> FitClasses(Prepared& prepared, FitContext context);
std::shared_ptr<const Predictive> FitNumbers(Prepared& prepared, FitContext context);

// Their last step. It writes what the report says into the summary, and returns the model's view of
// its inputs.
InputSpace Conclude(const Report& report, FitContext context, Prepared& prepared);

inline constexpr std::string_view kScreenedOut = "held-out rows are predicted better without it";

}  // namespace gpserve
