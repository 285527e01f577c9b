#pragma once

#include <cstddef>
#include <optional>
#include <vector>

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

}  // namespace gpserve
