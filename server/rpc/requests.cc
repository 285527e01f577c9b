#include "server/rpc/requests.h"

#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace gpserve::server {
namespace {

template <typename Field>
std::vector<typename Field::value_type> ToVector(const Field& field) {
  return {field.begin(), field.end()};
}

std::optional<double> If(bool present, double value) {
  return present ? std::optional(value) : std::nullopt;
}

}  // namespace

absl::StatusOr<Table> TakeTable(v1::Table& table) {
  std::vector<Column> columns;
  columns.reserve(table.columns_size());
  for (v1::Column& column : *table.mutable_columns()) {
    columns.push_back({.name = column.name(),
                       .numbers = ToVector(column.numbers()),
                       .text = {std::make_move_iterator(column.mutable_text()->begin()),
                                std::make_move_iterator(column.mutable_text()->end())},
                       .verbatim = column.verbatim()});
  }
  const v1::Notation& notation = table.notation();
  return Table::Create(std::move(columns), table.row_count(),
                       {ToVector(notation.na()), notation.date_format(), notation.decimal_mark(),
                        ToVector(notation.not_na())});
}

std::vector<ColumnSummary> ColumnsOf(const v1::ModelInfo& model) {
  std::vector<ColumnSummary> columns;
  for (const v1::ColumnInfo& column : model.columns())
    columns.push_back({.name = column.name(),
                       .kind = static_cast<ColumnKind>(column.kind()),
                       .relevance = column.relevance()});
  return columns;
}

FitOptions FromProto(const v1::FitOptions& options) {
  FitOptions out = {
      .task = static_cast<Task>(options.task()),
      .ignore = ToVector(options.ignore()),
      .categorical = ToVector(options.categorical()),
      .periodic = {options.periodic().begin(), options.periodic().end()},
      .weight = options.weight(),
      .seed = options.seed(),
      .time_budget_seconds = options.time_budget_seconds(),
      .anchors = options.anchors(),
      .kernel = static_cast<Kernel>(options.kernel()),
      .length_scale = options.length_scale(),
      .amplitude = options.amplitude(),
      .hyper = static_cast<Hyper>(options.hyper()),
      .inference = static_cast<Inference>(options.inference()),
      .inputs = static_cast<Inputs>(options.inputs()),
      .link = static_cast<Link>(options.link()),
      .family = static_cast<Family>(options.family()),
      .form = static_cast<Form>(options.form()),
      .base = static_cast<Base>(options.base()),
      .base_scale = options.base_scale(),
      .tails = static_cast<Tails>(options.tails()),
      .mean = static_cast<Mean>(options.mean()),
      .count = options.count(),
      .trees = static_cast<Trees>(options.trees()),
      .dates = ToVector(options.dates()),
      .time = options.time(),
      .group = options.group(),
      .exposure = options.exposure(),
      .censored = options.censored(),
      .updatable = options.updatable(),
      .groups = ToVector(options.groups()),
      .text = ToVector(options.text()),
      .effort = static_cast<Effort>(options.effort()),
      .monotone_label = options.monotone_label(),
  };
  for (const auto& [column, direction] : options.monotone())
    out.monotone[column] = static_cast<Direction>(direction);
  for (const v1::Cycle& cycle : options.cycles())
    out.cycles.push_back({cycle.column(), cycle.period()});
  if (options.has_lower_bound()) out.lower_bound = options.lower_bound();
  if (options.has_upper_bound()) out.upper_bound = options.upper_bound();
  if (options.has_base_location()) out.base_location = options.base_location();
  return out;
}

DensityQuery FromProto(const v1::ConditionalDensityRequest& request) {
  return {.moments = request.moments(),
          .quantiles = ToVector(request.quantiles()),
          .y = ToVector(request.y()),
          .grid = ToVector(request.grid()),
          .grid_points = request.grid_points(),
          .samples = request.samples(),
          .novelty = request.novelty(),
          .anomaly = request.anomaly(),
          .band = request.band(),
          .latent = request.latent(),
          .function_draws = request.function_draws(),
          .from_prior = request.from_prior(),
          .seed = request.seed(),
          .first_row = request.first_row(),
          .y_from_table = request.y_from_table(),
          .given = ToVector(request.given()),
          .event = request.event()};
}

TotalQuery FromProto(const v1::TotalRequest& request) {
  return {request.by(), ToVector(request.quantiles()), request.samples(), request.seed(),
          ToVector(request.given())};
}

ClassQuery FromProto(const v1::PredictProbaRequest& request) {
  return {.band = request.band(),
          .first_row = request.first_row(),
          .threshold = If(request.has_threshold(), request.threshold()),
          .positive = request.positive(),
          .event = request.event()};
}

ExplainQuery FromProto(const v1::ExplainRequest& request) {
  return {.label = request.label(),
          .quantile = If(request.has_quantile(), request.quantile()),
          .spread = request.spread(),
          .first_row = request.first_row(),
          .top = request.top(),
          .target = request.target()};
}

EvaluationQuery FromProto(const v1::EvaluateOptions& options) {
  return {.threshold = If(options.has_threshold(), options.threshold()),
          .positive = options.positive(),
          .by = options.by(),
          .quantiles = ToVector(options.quantiles()),
          .target = options.target(),
          .miss_cost = If(options.has_miss_cost(), options.miss_cost()),
          .alarm_cost = If(options.has_alarm_cost(), options.alarm_cost())};
}

SuggestQuery FromProto(const v1::SuggestRequest& request) {
  std::vector<SearchRange> ranges;
  for (const v1::Range& range : request.ranges())
    ranges.push_back({range.column(), range.low(), range.high(), range.whole(), range.log(),
                      ToVector(range.categories())});
  std::map<std::string, Goal> goals;
  for (const auto& [target, goal] : request.goals()) goals[target] = static_cast<Goal>(goal);
  return {.goal = static_cast<Goal>(request.goal()),
          .rule = static_cast<Rule>(request.rule()),
          .count = request.count(),
          .label = request.label(),
          .seed = request.seed(),
          .ranges = std::move(ranges),
          .goals = std::move(goals),
          .require = request.require()};
}

}  // namespace gpserve::server
