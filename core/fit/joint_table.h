#pragma once

#include <string>
#include <vector>

#include "core/reading/interpretation.h"

namespace gpserve {

// A training table that has been read for several targets.
struct JointTable {
  // `earlier` is the reading of a table that has been read already, or null.
  static absl::StatusOr<JointTable> Of(const Table& table, std::vector<std::string> targets,
                                       FitOptions options, const Reading* earlier, Job& job);

  Interpretation read;  // for the first target, but with the others read as targets too
  std::vector<std::string> targets;
  std::vector<FitOptions> options;  // of each alone, which ignore the others
};

}  // namespace gpserve
