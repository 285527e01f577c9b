#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/api/options.h"
#include "core/data/categories.h"

namespace gpserve {

// The column to predict, read for its task.
struct Target {
  // Chooses the task unless the options state it. Rows whose `keep` is false count as missing.
  static absl::StatusOr<Target> Read(const Column& column, const FitOptions& options,
                                     const std::vector<bool>& keep);

  Task task = Task::kAuto;
  std::string reason;
  std::vector<double> values;        // numbers, or indices into the labels; NaN is missing
  std::optional<Categories> labels;  // if the task is to classify
};

}  // namespace gpserve
