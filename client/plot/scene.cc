#include "client/plot/scene.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/input/cells.h"
#include "client/output/description.h"
#include "files/plans.h"

namespace gpserve::client {
namespace {

constexpr size_t kMostObserved = 5'000;
constexpr size_t kMostHeldInTitle = 3;
constexpr double kAxisMargin = 0.02;
constexpr double kLongTail = 15;
constexpr const char* kNewGroup = "(a new one)";

Question WithoutAssignments(Question question) {
  std::erase_if(question.source.arguments,
                [](const std::string& argument) { return ParseAssignment(argument).has_value(); });
  return question;
}

// Whether the largest value would squeeze the others into a corner.
bool HasLongTail(const v1::ColumnInfo& column) {
  return column.minimum() >= 0 && column.median() > column.minimum() &&
         column.maximum() - column.median() > kLongTail * (column.median() - column.minimum());
}

bool HasValue(const v1::Column& column, int row, const std::string& value) {
  if (column.text().empty()) return column.numbers(row) == ParseNumber(value);
  const std::optional<double> number = ParseNumber(value);
  return number ? ParseNumber(column.text(row)) == number
                : absl::EqualsIgnoreCase(column.text(row), value);
}

// The rows that have each of the values, so far as the table has their columns.
std::vector<int> RowsWith(const std::vector<Assignment>& values, const v1::Table& table) {
  std::vector<int> rows(table.row_count());
  std::iota(rows.begin(), rows.end(), 0);
  for (const v1::Column& column : table.columns()) {
    for (const Assignment& each : values) {
      if (each.column == column.name())
        std::erase_if(rows, [&](int row) { return !HasValue(column, row, each.value); });
    }
  }
  return rows;
}

// The rows must be in order.
void KeepRows(const std::vector<int>& rows, v1::Table& table) {
  const auto keep = [&](auto& cells) {
    if (cells.empty()) return;
    for (int place = 0; const int row : rows) cells.SwapElements(place++, row);
    cells.erase(cells.begin() + std::ssize(rows), cells.end());
  };
  for (v1::Column& column : *table.mutable_columns()) {
    keep(*column.mutable_numbers());
    keep(*column.mutable_text());
  }
  table.set_row_count(rows.size());
}

}  // namespace

const v1::ColumnInfo& Scene::Predictor(const std::string& name) const {
  const std::vector<const v1::ColumnInfo*> columns = ByRelevance(model());
  std::vector<std::string> names;
  for (const v1::ColumnInfo* column : columns) names.push_back(column->name());
  if (const std::optional<size_t> index = Header(names, {}).Find(name)) return *columns[*index];
  throw Failure("{} has no predictor {}; {}", model().name(), Quoted(name),
                Alternatives(name, names));
}

void Axis::LayAlong(std::string_view side, Figure& figure) const {
  if (!categories.empty()) return figure.UseCategories(side, categories);
  if (dates && side == "x") figure.UseDates(side, values);
  if (knee > 0) figure.UseLogarithms(side, knee, values);
  figure.Span(side, values);
}

std::pair<double, double> ParseRange(const std::string& text) {
  const std::optional<std::pair<double, double>> ends = ParseEnds(text);
  if (ends && ends->first < ends->second && std::isfinite(ends->second - ends->first)) return *ends;
  throw Failure(
      "{} is not a range; give --range FROM:TO with the lower first, such as 0:50 or "
      "2024-01-01:2025-06-30",
      Quoted(text));
}

Scene::Scene(const Endpoint& endpoint, const Question& question)
    : about_file_(WithoutAssignments(question)), inquiry_(endpoint, about_file_) {
  for (const v1::ColumnInfo* column : ByRelevance(model())) {
    const std::string& name = column->name();
    if (NamesGroups(model().options(), name)) {
      held_.push_back({name, kNewGroup});
    } else if (files::HoldsWords(*column)) {
      held_.push_back({name, column->most_common()});
      if (column->common_size() > 1) free_columns_.push_back(name);
    } else {
      held_.push_back({name, IsDate(model(), name) ? FormatDate(column->median())
                                                   : fmt::format("{}", column->median())});
      free_columns_.insert(
          name == model().time_column() ? free_columns_.begin() : free_columns_.end(), name);
    }
  }
  for (const std::string& argument : question.source.arguments) {
    if (const std::optional<Assignment> typed = ParseAssignment(argument)) {
      const std::string& name = Predictor(typed->column).name();
      std::ranges::find(held_, name, &Assignment::column)->value = typed->value;
      std::erase(free_columns_, name);
      if (files::HoldsWords(Predictor(name)) || NamesGroups(model().options(), name))
        chosen_.push_back({name, typed->value});
    }
  }
}

Axis Scene::AxisOf(const std::string& column, size_t points, const std::string& range,
                   bool even) const {
  const v1::ColumnInfo& info = Predictor(column);
  if (info.kind() == v1::COLUMN_KIND_TEXT)
    throw Failure("{} holds free text, which makes no axis; to fix it, type {}=VALUE",
                  Quoted(column), column);
  if (files::HoldsWords(info)) {
    if (info.common_size() < 2 || !range.empty())
      throw Failure("{} holds categories, and {}; to fix it, type {}=VALUE", Quoted(column),
                    range.empty() ? "the model does not know two common ones" : "has no --range",
                    column);
    return {.column = column,
            .values = EvenlySpaced(0, info.common_size() - 1, info.common_size()),
            .categories = {info.common().begin(), info.common().end()}};
  }
  if (!even && range.empty() && !IsDate(model(), column) && HasLongTail(info)) {
    Axis axis{.column = column,
              .values = {},
              .knee = info.minimum() > 0 ? info.minimum() : info.median() / 2};
    for (const double place : EvenlySpaced(std::asinh(info.minimum() / axis.knee),
                                           std::asinh(info.maximum() / axis.knee), points))
      axis.values.push_back(axis.knee * std::sinh(place));
    return axis;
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
  Batch batch = BatchReader(held, PredictorPlans(model(), held), about_file_.source.notation).All();
  RepeatRows(batch.table, rows);
  batch.table.set_made_up(true);

  size_t stride = 1;
  for (const Axis& axis : axes) {
    v1::Column& column = *std::ranges::find(*batch.table.mutable_columns(), axis.column,
                                            [](const v1::Column& each) { return each.name(); });
    column.clear_numbers();
    column.clear_text();
    for (size_t row = 0; row < rows; ++row) {
      const size_t k = row / stride % axis.values.size();
      if (axis.dates || !axis.categories.empty()) {
        column.add_text(axis.dates ? FormatDate(axis.values[k]) : axis.categories[k]);
      } else {
        column.add_numbers(axis.values[k]);
      }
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
    given.push_back(value.empty() ? column + " unknown"
                                  : column + " = " + (is_long_number ? Rounded(*number) : value));
  }
  if (given.size() > kMostHeldInTitle + 1) {
    given.resize(kMostHeldInTitle);
    given.emplace_back("...");
  }
  return fmt::format("p({}{}{})", event, given.empty() ? "" : " | ", absl::StrJoin(given, ", "));
}

bool Scene::has_target_of_dates() const { return IsDate(model(), model().target()); }

void Scene::LayTargetAlong(std::string_view side, const Numbers& values, Figure& figure) const {
  if (has_target_of_dates()) figure.UseDates(side, values);
  figure.Span(side, values);
}

void Scene::ReadObserved() {
  auto batches = inquiry_.Batches(/*with_target=*/true);
  v1::ReadTableRequest request;
  request.set_model(Reference(model()));
  // The file may be sorted by the chosen columns, so that their rows come late.
  for (auto batch = batches.Next(kMostObserved); batch; batch = batches.Next(kMostObserved)) {
    written_ = *request.mutable_table() = std::move(batch->table);
    observed_ = inquiry_.connection().Call(request).table();
    const std::vector<int> rows = RowsWith(chosen_, observed_);
    KeepRows(rows, *written_);
    KeepRows(rows, observed_);
    if (!rows.empty()) return;
  }
}

const v1::Column& Scene::Observed(const std::string& column) {
  if (about_file_.source.arguments.empty()) return v1::Column::default_instance();
  if (!written_) ReadObserved();
  const auto found = std::ranges::find(observed_.columns(), column,
                                       [](const v1::Column& each) { return each.name(); });
  if (found == observed_.columns().end())
    throw Failure("the file needs a column named {}", Quoted(column));
  return *found;
}

Numbers Scene::ObservedAlong(const Axis& axis, size_t side) {
  // The inverse of the plastic number, and its square, spread points evenly over a square.
  const double stride = side == 0 ? 0.7548776662 : 0.5698402910;
  const v1::Column& column = Observed(axis.column);
  Numbers places(column.numbers().begin(), column.numbers().end());
  for (const std::string& cell : column.text()) {
    auto category = std::ranges::find(axis.categories, cell);
    if (category == axis.categories.end())
      category = std::ranges::find(axis.categories, Folded(cell), Folded);
    const double jitter = 0.6 * (std::fmod(static_cast<double>(places.size()) * stride, 1.0) - 0.5);
    places.push_back(category == axis.categories.end()
                         ? NAN
                         : static_cast<double>(category - axis.categories.begin()) + jitter);
  }
  return places;
}

v1::ConditionalDensityResponse Scene::AskOfObserved(const v1::ConditionalDensityRequest& asked,
                                                    size_t most) {
  Batch batch{.table = written_.value(), .lines = {}};
  std::vector<int> rows(std::min<size_t>(batch.table.row_count(), most));
  std::iota(rows.begin(), rows.end(), 0);
  KeepRows(rows, batch.table);
  batch.table.set_made_up(true);
  batch.table.mutable_columns()->RemoveLast();  // the target
  return inquiry_.connection().Call(inquiry_.Request(asked, batch));
}

v1::EvaluateResponse Scene::Evaluate() {
  if (about_file_.source.arguments.empty()) {
    throw Failure("calibration needs a file of rows whose target is known");
  }
  return inquiry_.Evaluate();
}

}  // namespace gpserve::client
