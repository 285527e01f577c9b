#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fit/fit.h"

// BacktestRequest and BacktestResult in gpserve.proto explain each member.
namespace gpserve {

struct BacktestQuery {
  size_t origins = 0;
  size_t horizon = 0;
  std::optional<double> season = {};
};

struct ForecastScores {
  std::optional<double> log_loss = {};
  std::optional<double> crps = {};
  std::optional<double> coverage = {};
};

struct BacktestPart {
  std::string origin = {};
  size_t first_step = 0;
  size_t last_step = 0;
  size_t rows = 0;
  ForecastScores model = {};
  ForecastScores naive = {};
  std::optional<double> claimed_loss = {};
};

struct BacktestResult {
  BacktestPart overall;
  std::vector<BacktestPart> origins;
  std::vector<BacktestPart> horizons;
  std::optional<double> season;
  std::vector<std::string> group_columns;
  std::vector<std::string> warnings;
};

// Fits the rows up to each of several times, and scores each fit on the rows that follow. The
// options must name the time.
absl::StatusOr<BacktestResult> Backtest(Table table, std::string_view target,
                                        const FitOptions& options, const BacktestQuery& query = {},
                                        const FitResources& resources = {});

}  // namespace gpserve
