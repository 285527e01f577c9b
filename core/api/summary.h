#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/api/options.h"

// What a fit found. ModelInfo in gpserve.proto explains each member.
namespace gpserve {

enum class ColumnKind : uint8_t { kNumeric = 1, kCategorical, kPeriodic, kIgnored, kText };

enum class CellFormat : uint8_t { kPlain, kMoney, kPercent, kDate, kTime };

struct ColumnSummary {
  std::string name;
  ColumnKind kind = ColumnKind::kIgnored;
  double relevance = 0;
  size_t missing = 0;
  size_t categories = 0;
  std::string note = {};
  double minimum = 0;
  double median = 0;
  double maximum = 0;
  std::string most_common = {};
  CellFormat format = CellFormat::kPlain;
  std::vector<std::string> common = {};
};

struct ClassSummary {
  std::string label;
  double frequency = 0;
};

struct PointMassSummary {
  double value = 0;
  double frequency = 0;
};

struct McmcSummary {
  size_t chains = 0;
  size_t draws = 0;
  double r_hat = 0;
  double effective_sample_size = 0;
  bool converged = false;
};

struct FitSummary {
  std::string target;
  FitOptions options;  // with each automatic choice filled in
  std::string task_reason;
  size_t rows = 0;
  size_t dropped_rows = 0;
  size_t copied_rows = 0;
  std::vector<ColumnSummary> columns;
  std::vector<ClassSummary> classes;
  double rounding_step = 0;
  std::vector<PointMassSummary> masses;
  double log_evidence = 0;
  double held_out_loss = 0;
  double baseline_loss = 0;
  double fit_seconds = 0;
  std::map<std::string, double> hyperparameters;
  std::map<std::string, std::string> recipe;
  std::optional<McmcSummary> mcmc;
  std::optional<double> kept_share;
  std::vector<std::string> warnings;
  std::string time_column;
  std::vector<Cycle> cycles;
  size_t groups = 0;
  std::vector<std::string> group_columns;
  std::optional<double> known_group_loss;
  std::optional<double> like_training_loss;
  size_t censored_rows = 0;
  CellFormat target_format = CellFormat::kPlain;
  std::vector<FitSummary> targets;
};

}  // namespace gpserve
