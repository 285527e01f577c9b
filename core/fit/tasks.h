#pragma once

#include <memory>

#include "core/insight/predictive.h"
#include "core/models/density/conditional_distribution.h"
#include "core/predict/input_space.h"
#include "core/prepare/preparation.h"

namespace gpserve {

// As Prepare, but a small regression's predictors are only warped if that clearly predicts better.
absl::StatusOr<Prepared> PrepareBest(const Table& table, std::string_view target,
                                     const FitOptions& options, size_t memory_bytes, Job& job);

// Each of these fits the model of a prepared table, and completes its summary.
std::shared_ptr<const Predictive> FitClasses(Prepared& prepared, FitContext context);
std::shared_ptr<const Predictive> FitNumbers(Prepared& prepared, FitContext context);

// One of those, and then the relevance of the columns. `stated` are the options before they were
// prepared.
std::shared_ptr<const Predictive> FitPrepared(Prepared& prepared, const FitOptions& stated,
                                              Job& job, WarmStart* warm_start = nullptr);

// The last step of the first two. It writes what the report says into the summary, and returns the
// model's view of its inputs.
InputSpace Conclude(const Report& report, RepeatMemory memory, FitContext context,
                    Prepared& prepared);

// The regression that guides experiments for a density of an earlier format, which was stored
// without one.
std::optional<ConditionalDistribution> FitSurrogateOfSample(const InputSpace& inputs);

}  // namespace gpserve
