#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "core/data/encoder.h"
#include "core/data/target.h"
#include "core/data/training_set.h"
#include "core/math/job.h"

namespace gpserve {

// A table, checked and made ready for the mathematics.
struct Prepared {
  Target target;
  TrainingRows rows;
  Encoder encoder;
  TrainingSet set;
  FitSummary summary;  // all that is known before fitting, with the method chosen
};

// `memory_bytes` is what the whole fit may take, or 0.
absl::StatusOr<Prepared> Prepare(const Table& table, std::string_view target,
                                 const FitOptions& options, size_t memory_bytes, Job& job);

}  // namespace gpserve
