#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/api/column.h"

// Questions to a model and its answers. They mirror the messages of gpserve.proto, which explains
// each member.

namespace gpserve {

using UnseenCategories = std::map<std::string, size_t>;

struct ClassQuery {
  double band = 0;
  uint64_t first_row = 0;
  std::optional<double> threshold = {};
  std::string positive = {};
  std::string event = {};
};

struct ClassProbabilities {
  std::string label;
  std::vector<double> probability = {};
  std::vector<double> log_probability = {};
  std::vector<double> low = {};
  std::vector<double> high = {};
};

struct ClassAnswer {
  std::vector<size_t> most_probable;  // for each row, its label's index into `classes`
  std::vector<ClassProbabilities> classes;
  std::vector<double> novelty;
  UnseenCategories unseen_categories;
  std::vector<double> event_probability = {};
};

// Asking for nothing gives the moments, the 5%, 50% and 95% quantiles and the novelty.
struct DensityQuery {
  bool moments = false;
  std::vector<double> quantiles = {};
  std::vector<double> y = {};
  std::vector<double> grid = {};
  size_t grid_points = 0;
  size_t samples = 0;
  bool novelty = false;
  bool anomaly = false;
  double band = 0;
  bool latent = false;
  size_t function_draws = 0;
  bool from_prior = false;
  uint64_t seed = 0;
  uint64_t first_row = 0;
  bool y_from_table = false;
  std::vector<std::string> given = {};
  std::string event = {};

  // With the usual questions filled in, if it asks for nothing.
  DensityQuery OrUsual() const;
};

class Table;

// A table without columns or rows stands for one row for each value of y, or else for one row.
size_t RowsAskedAbout(const Table& table, size_t values_of_y);

// The numbers that an answer holds for each row. A count that is over its own limit adds nothing,
// so that the refusal names that limit.
size_t ValuesPerRow(const ClassQuery& query, size_t classes);
size_t ValuesPerRow(const DensityQuery& query);

struct DensityValues {
  std::vector<double> y;
  std::vector<double> density;
  std::vector<double> log_density;
  std::vector<double> cdf;
  std::vector<bool> is_mass;
  std::vector<double> anomaly;
  std::vector<double> density_low;
  std::vector<double> density_high;
};

struct Quantile {
  double level = 0;
  std::vector<double> value = {};
};

struct PointMass {
  double value = 0;
  std::vector<double> probability = {};
};

struct TargetAnswer;

struct DensityAnswer {
  std::vector<double> mean;
  std::vector<double> sd;
  std::vector<Quantile> quantiles;
  DensityValues at_y;
  std::vector<DensityValues> curves;
  std::vector<std::vector<double>> samples;
  std::vector<PointMass> masses;
  std::vector<double> novelty;
  std::vector<double> latent_mean;
  std::vector<double> latent_sd;
  std::vector<std::vector<double>> function_draws;
  UnseenCategories unseen_categories;
  std::vector<double> event_probability;
  std::vector<TargetAnswer> targets;
  std::vector<double> log_density;
};

struct TargetAnswer {
  std::string target;
  DensityAnswer density = {};
  std::optional<ClassAnswer> classes = {};
};

struct TotalQuery {
  std::string by = {};
  std::vector<double> quantiles = {};
  size_t samples = 0;
  uint64_t seed = 0;
  std::vector<std::string> given = {};
};

struct TotalAnswer {
  std::vector<std::string> value;
  std::vector<size_t> rows;
  DensityAnswer totals;
};

enum class Goal : uint8_t { kAuto, kLearn, kMaximize, kMinimize };
enum class Rule : uint8_t { kAuto, kEi, kUcb, kThompson };

struct SearchRange {
  std::string column;
  double low = 0;
  double high = 0;
  bool whole = false;
  bool log = false;
  std::vector<std::string> categories = {};
};

struct SuggestQuery {
  Goal goal = Goal::kAuto;
  Rule rule = Rule::kAuto;
  size_t count = 0;
  std::string label = {};
  uint64_t seed = 0;
  std::vector<SearchRange> ranges = {};
  std::vector<Column> pending = {};
  Notation pending_notation = {};
  std::map<std::string, Goal> goals = {};
  std::string require = {};
};

struct Suggestion {
  size_t row = 0;  // from 1
  double score = 0;
};

// What the model expects of a suggestion.
struct Expectation {
  double mean = 0;
  double sd = 0;
};

struct TargetExpectations {
  std::string target;
  std::vector<Expectation> expectations = {};  // of each suggestion
};

struct SuggestAnswer {
  std::vector<Suggestion> suggestions;
  Goal goal = Goal::kAuto;
  Rule rule = Rule::kAuto;
  std::vector<Expectation> expectations = {};  // of each suggestion
  std::vector<Column> settings = {};
  std::vector<double> chances = {};  // of each, if there are requirements
  std::vector<TargetExpectations> targets = {};
};

struct ExplainQuery {
  std::string label = {};
  std::optional<double> quantile = {};
  bool spread = false;
  uint64_t first_row = 0;
  size_t top = 0;
  std::string target = {};
};

struct MainReason {
  std::vector<std::string> column;
  std::vector<double> effect;
};

struct Explanation {
  std::vector<std::string> label;
  std::vector<double> answer;
  std::vector<double> base;
  std::map<std::string, std::vector<double>> effects;  // of each column that the model uses
  std::vector<MainReason> reasons;
  std::vector<Explanation> targets;
  std::string target;
};

// The mean answer over rows that stand for the training table, as one column takes some values.
struct Dependence {
  std::string label;  // of a class
  std::vector<double> answer = {};
  // The mean ends of an 80% interval: of a class's probability, or of a numeric target itself.
  std::vector<double> low = {};
  std::vector<double> high = {};
};

struct Shift {
  std::string column = {};
  double distance = 0;
  double p_value = 1;
  double impact = 0;
  bool drifted = false;
};

struct DriftReport {
  size_t rows = 0;
  bool drifted = false;
  std::vector<Shift> columns = {};
  Shift predictions = {};
};

struct EvaluationQuery {
  std::optional<double> threshold = {};
  std::string positive = {};
  std::string by = {};
  std::vector<double> quantiles = {};
  std::string target = {};
  std::optional<double> miss_cost = {};
  std::optional<double> alarm_cost = {};

  bool IsAboutClasses() const { return threshold || !positive.empty() || miss_cost || alarm_cost; }
};

struct Confusion {
  std::string actual;
  std::string predicted;
  size_t rows = 0;
};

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

struct PinballLoss {
  double level = 0;
  double loss = 0;
};

struct Scores {
  double log_loss = 0;
  std::optional<double> brier;
  std::optional<double> accuracy;
  std::vector<CalibrationBin> calibration;
  std::optional<double> crps;
  std::vector<Coverage> coverage;
  std::optional<double> concordance;
  std::optional<double> auc;
  std::optional<double> average_precision;
  std::optional<double> precision;
  std::optional<double> recall;
  std::vector<Confusion> confusion;
  std::optional<double> rmse;
  std::optional<double> mae;
  std::optional<double> bias;
  std::vector<PinballLoss> pinball;
  std::optional<double> cost;
  std::optional<double> threshold;
  std::optional<double> best_cost;
  std::optional<double> best_threshold;
};

struct TargetScores {
  std::string target;
  Scores scores;
  Scores baseline;
  std::string positive;
};

struct Segment {
  std::string value;
  size_t rows = 0;
  Scores scores;
  Scores baseline;
  std::vector<TargetScores> targets = {};
};

struct Evaluation {
  size_t rows = 0;
  size_t dropped_rows = 0;
  Scores scores;
  Scores baseline;
  std::vector<Segment> segments = {};
  std::string positive = {};
  std::vector<TargetScores> targets = {};
};

// How a model does on one row, and what ties the row to others. What does not apply is NaN.
struct RowScore {
  double target = NAN;  // or the index of its class
  double log_loss = NAN;
  double crps = NAN;
  double covered = NAN;  // the share of it that the central 90% interval holds
  double count = 1;
  double time = NAN;
  double group = NAN;      // the same for all the rows of one group
  bool tabulated = false;  // if the model takes counts, the order of the rows means nothing
};

// Two models' means of one score, and a 95% interval of the second's less the first's.
struct ScoreDifference {
  double first_loss = 0;
  double second_loss = 0;
  double low = 0;
  double high = 0;
  double effective_rows = 0;
};

// That of the log loss, and of the CRPS if the rows have one.
struct Difference : ScoreDifference {
  size_t rows = 0;
  std::optional<ScoreDifference> crps = {};
};

struct CalibrationSummary {
  size_t rows = 0;
  double effective_rows = 0;
  bool changed = false;
  double loss_before = 0;
  double loss_after = 0;
  double shift = 0;
  double slope = 1;
  double spread = 1;
  std::string note = {};
};

}  // namespace gpserve
