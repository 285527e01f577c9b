#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/table.h"

// Scores on labelled rows. EvaluateResponse in gpserve.proto explains each member.
namespace gpserve {

struct CalibrationBin {
  double low = 0;
  double high = 0;
  size_t rows = 0;
  double predicted = 0;
  double observed = 0;
};

struct Coverage {
  double level = 0;
  double observed = 0;
};

struct Scores {
  double log_loss = 0;
  std::optional<double> brier;
  std::optional<double> accuracy;
  std::vector<CalibrationBin> calibration;
  std::optional<double> crps;
  std::vector<Coverage> coverage;
};

struct Evaluation {
  size_t rows = 0;
  size_t dropped_rows = 0;
  Scores scores;
  Scores baseline;
};

// Scores any number of rows in constant memory. It must not outlive its model.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  // `rows` has the model's predictors and its target.
  virtual absl::Status Add(const Table& rows) = 0;

  // Fails if no row had a target.
  virtual absl::StatusOr<Evaluation> Result() const = 0;
};

}  // namespace gpserve
