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
constexpr const char* kNewGroup = "(a new one)";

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

void Axis::LayAlongX(Figure& figure) const {
  if (dates) figure.UseDates(values.back() - values.front());
  figure.Span("x", values);
}

std::pair<double, double> ParseRange(const std::string& text) {
  const auto parse = [](std::string_view end) {
    return ParseDate(end) ? ParseDate(end) : ParseNumber(end);
  };
  // A time of day has colons of its own.
  for (size_t colon = text.find(':'); colon != std::string::npos;
       colon = text.find(':', colon + 1)) {
    const std::optional<double> from = parse(std::string_view(text).substr(0, colon));
    const std::optional<double> to = parse(std::string_view(text).substr(colon + 1));
    if (from && to && *from < *to && std::isfinite(*to - *from)) return {*from, *to};
  }
  throw Failure(
      "{} is not a range; give --range FROM:TO with the lower first, such as 0:50 or "
      "2024-01-01:2025-06-30",
      Quoted(text));
}

Scene::Scene(const Endpoint& endpoint, const Question& question)
    : about_file_(WithoutAssignments(question)), inquiry_(endpoint, about_file_) {
  for (const v1::ColumnInfo* column : ByRelevance(model())) {
    const std::string& name = column->name();
    if (name == model().options().group()) {
      held_.push_back({name, kNewGroup});
    } else if (IsCategorical(*column)) {
      held_.push_back({name, column->most_common()});
    } else {
      held_.push_back({name, IsDate(model(), name) ? FormatDate(column->median())
                                                   : fmt::format("{}", column->median())});
      free_columns_.insert(
          name == model().time_column() ? free_columns_.begin() : free_columns_.end(), name);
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

Axis Scene::AxisOf(const std::string& column, size_t points, const std::string& range) const {
  const v1::ColumnInfo& info = Predictor(model(), column);
  if (IsCategorical(info)) {
    throw Failure("{} holds categories, and an axis needs numbers; to fix it, type {}=VALUE",
                  Quoted(column), column);
  }
  const double margin =
      info.maximum() > info.minimum() ? kAxisMargin * (info.maximum() - info.minimum()) : 1;
  const auto [from, to] = range.empty()
                              ? std::pair(info.minimum() - margin, info.maximum() + margin)
                              : ParseRange(range);
  return {column, EvenlySpaced(from, to, points), IsDate(model(), column)};
}

Batch Scene::Grid(const std::vector<Axis>& axes) const {
  size_t rows = 1;
  for (const Axis& axis : axes) rows *= axis.values.size();
  RowReader held(held_);
  Batch batch =
      BatchReader(held, PredictorPlans(model(), held), about_file_.source.decimal_comma).All();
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
  const auto found = std::ranges::find(observed_->columns(), column,
                                       [](const v1::Column& each) { return each.name(); });
  if (found == observed_->columns().end())
    throw Failure("the file needs a column named {}", Quoted(column));
  return *found;
}

v1::ConditionalDensityResponse Scene::AskOfObserved(const v1::ConditionalDensityRequest& asked,
                                                    size_t most) {
  Batch batch{.table = observed_.value(), .lines = {}};
  const int rows = static_cast<int>(std::min<size_t>(batch.table.row_count(), most));
  batch.table.set_row_count(rows);
  batch.table.mutable_columns()->RemoveLast();  // the target
  for (v1::Column& column : *batch.table.mutable_columns()) {
    if (column.text().empty()) {
      column.mutable_numbers()->Truncate(rows);
    } else {
      column.mutable_text()->DeleteSubrange(rows, column.text_size() - rows);
    }
  }
  return inquiry_.connection().Call(inquiry_.Request(asked, batch));
}

v1::EvaluateResponse Scene::Evaluate() {
  if (about_file_.source.arguments.empty()) {
    throw Failure("calibration needs a file of rows whose target is known");
  }
  return inquiry_.Evaluate();
}

}  // namespace gpserve::client
