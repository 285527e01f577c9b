#include "client/plot/scene.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "client/input/cells.h"
#include "client/output/description.h"

namespace gpserve::client {
namespace {

constexpr size_t kMostObserved = 5'000;
constexpr size_t kMostHeldInTitle = 3;
constexpr double kAxisMargin = 0.02;

Question WithoutAssignments(Question question) {
  std::erase_if(question.source.arguments,
                [](const std::string& argument) { return ParseAssignment(argument).has_value(); });
  return question;
}

bool IsCategorical(const v1::ColumnInfo& column) {
  return column.kind() == v1::COLUMN_KIND_CATEGORICAL;
}

const v1::ColumnInfo& Predictor(const v1::ModelInfo& model, const std::string& name) {
  std::vector<std::string> names;
  for (const v1::ColumnInfo* column : ByRelevance(model)) {
    if (column->name() == name) return *column;
    names.push_back(column->name());
  }
  throw Failure("{} has no predictor {}; {}", model.name(), Quoted(name),
                Alternatives(name, names));
}

}  // namespace

Scene::Scene(const Endpoint& endpoint, const Question& question)
    : about_file_(WithoutAssignments(question)), inquiry_(endpoint, about_file_) {
  for (const v1::ColumnInfo* column : ByRelevance(model())) {
    if (IsCategorical(*column)) {
      held_.push_back({column->name(), column->most_common()});
    } else {
      held_.push_back({column->name(), fmt::format("{}", column->median())});
      free_columns_.push_back(column->name());
    }
  }
  for (const std::string& argument : question.source.arguments) {
    if (const std::optional<Assignment> typed = ParseAssignment(argument)) {
      const std::string& name = Predictor(model(), typed->column).name();
      std::ranges::find(held_, name, &Assignment::column)->value = typed->value;
      std::erase(free_columns_, name);
    }
  }
}

Axis Scene::AxisOf(const std::string& column, size_t points) const {
  const v1::ColumnInfo& info = Predictor(model(), column);
  if (IsCategorical(info)) {
    throw Failure("{} holds categories, and an axis needs numbers; to fix it, type {}=VALUE",
                  Quoted(column), column);
  }
  const double range = info.maximum() - info.minimum();
  const double margin = range > 0 ? kAxisMargin * range : 1;
  return {column, EvenlySpaced(info.minimum() - margin, info.maximum() + margin, points)};
}

Batch Scene::Grid(const std::vector<Axis>& axes) const {
  size_t rows = 1;
  for (const Axis& axis : axes) rows *= axis.values.size();
  RowReader held(held_);
  Batch batch = BatchReader(held, PredictorPlans(model()), about_file_.source.decimal_comma).All();
  RepeatRows(batch.table, rows);

  size_t stride = 1;
  for (const Axis& axis : axes) {
    v1::Column& column = *std::ranges::find(*batch.table.mutable_columns(), axis.column,
                                            [](const v1::Column& each) { return each.name(); });
    for (size_t row = 0; row < rows; ++row) {
      column.set_numbers(static_cast<int>(row), axis.values[row / stride % axis.values.size()]);
    }
    stride *= axis.values.size();
  }
  return batch;
}

std::string Scene::Title(const std::string& event, const std::vector<Axis>& axes) const {
  std::vector<std::string> given;
  given.reserve(held_.size());
  for (const Axis& axis : axes) given.push_back(axis.column);
  for (const auto& [column, value] : held_) {
    if (std::ranges::count(axes, column, &Axis::column) > 0) continue;
    const std::optional<double> number = ParseNumber(value);
    const bool is_long_number = number && value.size() > 8;
    given.push_back(column + " = " + (is_long_number ? Rounded(*number) : value));
  }
  if (given.size() > kMostHeldInTitle + 1) {
    given.resize(kMostHeldInTitle);
    given.emplace_back("...");
  }
  return fmt::format("p({}{}{})", event, given.empty() ? "" : " | ", absl::StrJoin(given, ", "));
}

const v1::Column& Scene::Observed(const std::string& column) {
  if (about_file_.source.arguments.empty()) return v1::Column::default_instance();
  if (!observed_)
    observed_ = inquiry_.Batches(/*with_target=*/true).Next(kMostObserved).value().table;
  return *std::ranges::find(observed_->columns(), column,
                            [](const v1::Column& each) { return each.name(); });
}

v1::EvaluateResponse Scene::Evaluate() {
  if (about_file_.source.arguments.empty()) {
    throw Failure("calibration needs a file of rows whose target is known");
  }
  return inquiry_.Evaluate();
}

}  // namespace gpserve::client
