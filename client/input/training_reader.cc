#include "client/input/training_reader.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "client/input/cells.h"
#include "client/messages.h"

namespace gpserve::client {
namespace {

// Whether a few numbers mix with a word that is too common for a slip, as in "2, 4, more".
bool AreGrades(const std::deque<Row>& rows, size_t index) {
  constexpr size_t kMostGrades = 20;
  const size_t common = std::max<size_t>(3, rows.size() / 50);
  std::map<std::string, size_t> counts;
  for (const Row& row : rows) {
    if (!IsMissing(row.cells[index])) ++counts[row.cells[index]];
    if (counts.size() > kMostGrades) return false;
  }
  return std::ranges::any_of(counts, [&](const auto& entry) {
    const auto& [cell, count] = entry;
    return count >= common && !ParseNumber(cell) && !ResemblesNumber(cell) && !ParseDate(cell) &&
           !ResemblesDate(cell);
  });
}

// What most of a column's values are. Those that only resemble numbers or dates count as such, so
// that they are reported and do not turn into categories.
Reading Majority(const std::deque<Row>& rows, size_t index) {
  size_t numbers = 0;
  size_t dates = 0;
  size_t words = 0;
  for (const Row& row : rows) {
    const std::string& cell = row.cells[index];
    if (IsMissing(cell)) continue;
    if (ParseNumber(cell)) {
      ++numbers;
    } else if (ParseDate(cell) || ResemblesDate(cell)) {
      ++dates;
    } else {
      ++(ResemblesNumber(cell) ? numbers : words);
    }
  }
  if (numbers + dates + words == 0) return Reading::kAnything;
  if (words >= numbers + dates) return Reading::kText;
  if (dates > numbers) return Reading::kDates;
  return words > 1 && AreGrades(rows, index) ? Reading::kText : Reading::kNumbers;
}

bool HoldsDates(const std::deque<Row>& rows, size_t index, Reading reading) {
  const auto first =
      std::ranges::find_if(rows, [&](const Row& row) { return !IsMissing(row.cells[index]); });
  return (reading == Reading::kDates || reading == Reading::kNumbersOrDates) &&
         first != rows.end() && ParseDate(first->cells[index]) && !IsTimeOfDay(first->cells[index]);
}

std::optional<Reading> Stated(const std::string& name, const v1::FitRequest& fit) {
  const v1::FitOptions& options = fit.options();
  const auto among = [&](const auto& names) { return std::ranges::count(names, name) > 0; };
  if (name == fit.target() && options.task() != v1::TASK_UNSPECIFIED) {
    return options.task() == v1::TASK_CLASSIFY ? Reading::kText : Reading::kNumbersOrDates;
  }
  if (among(options.ignore())) return Reading::kNothing;
  if (among(options.categorical()) || name == options.group() || name == options.censored())
    return Reading::kText;
  if (name == options.weight() || name == options.count() || name == options.time() ||
      name == options.exposure() || options.periodic().contains(name) ||
      (name == fit.target() && !(options.exposure() + options.censored()).empty()))
    return Reading::kNumbersOrDates;
  return std::nullopt;
}

}  // namespace

TrainingReader::TrainingReader(RowReader& reader, const v1::FitRequest& fit, bool decimal_comma) {
  const size_t target = reader.IndexOf(fit.target());
  const std::deque<Row>& sample = reader.Sample();
  const auto plan = [&](size_t index) -> ColumnPlan {
    const std::string& name = reader.header()[index];
    const std::optional<Reading> stated = Stated(name, fit);
    return {name, stated ? *stated : Majority(sample, index)};
  };

  std::vector<ColumnPlan> plans;
  for (size_t index = 0; index < reader.header().size(); ++index) {
    if (index == target) continue;
    if (!reader.header()[index].empty()) {
      plans.push_back(plan(index));
      if (HoldsDates(sample, index, plans.back().reading)) dates_.push_back(plans.back().name);
    } else if (Majority(sample, index) != Reading::kAnything) {
      unnamed_columns_.push_back(index + 1);
    }
  }
  plans.push_back(plan(target));
  target_is_doubled_ = !Stated(fit.target(), fit) && plans.back().reading != Reading::kText;
  if (target_is_doubled_) plans.push_back({fit.target(), Reading::kText});
  batches_.emplace(reader, plans, decimal_comma);
  if (target_is_doubled_) HoldUntilTargetIsKnown();
}

// Two numbers are class labels, which must travel as written. Only a third value, or the end of the
// file, tells which kind of target this is.
void TrainingReader::HoldUntilTargetIsKnown() {
  std::set<std::string> values;
  while (std::optional<Batch> batch = batches_->Next()) {
    held_.push_back(*std::move(batch));
    for (const std::string& value : held_.back().table.columns().rbegin()->text()) {
      if (!value.empty()) values.insert(value);
      if (values.size() > 2) return;
    }
  }
  target_is_labels_ = values.size() == 2;
}

std::optional<Batch> TrainingReader::Next() {
  std::optional<Batch> batch;
  if (held_.empty()) {
    batch = batches_->Next();
  } else {
    batch = std::move(held_.front());
    held_.pop_front();
  }
  if (batch && target_is_doubled_) {
    auto& columns = *batch->table.mutable_columns();
    columns.DeleteSubrange(columns.size() - (target_is_labels_ ? 2 : 1), 1);
  }
  return batch;
}

}  // namespace gpserve::client
