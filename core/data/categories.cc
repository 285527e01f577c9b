#include "core/data/categories.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "core/data/cells.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

absl::string_view Key(const std::string& text) {
  for (const char* truth : {"true", "false"}) {
    if (absl::EqualsIgnoreCase(text, truth)) return truth;
  }
  return text;
}

// A fraction such as 0.1 may have been a float32 on either side. Large codes must match exactly.
double InSinglePrecision(double number) {
  constexpr double kLargest = 1e3;
  return std::abs(number) < kLargest ? static_cast<float>(number) : number;
}

// Numbers come first, by value.
std::vector<std::string> InNaturalOrder(const std::vector<std::string>& labels) {
  std::vector<std::tuple<double, absl::string_view, const std::string*>> keyed;
  for (const std::string& label : labels)
    keyed.emplace_back(ParseNumber(label).value_or(INFINITY), Key(label), &label);
  std::ranges::sort(keyed);
  std::vector<std::string> sorted;
  sorted.reserve(labels.size());
  for (const auto& [number, key, label] : keyed) sorted.push_back(*label);
  return sorted;
}

}  // namespace

Categories Categories::Learn(const Column& column, const std::vector<bool>& keep) {
  absl::flat_hash_set<absl::string_view> texts;
  absl::flat_hash_set<double> numbers;
  std::vector<std::string> labels;
  for (size_t row = 0; row < column.size(); ++row) {
    if (!keep[row]) continue;
    if (column.is_text()) {
      const std::string& cell = column.text[row];
      if (!cell.empty() && texts.insert(Key(cell)).second) labels.push_back(cell);
    } else if (const double cell = column.numbers[row];
               !std::isnan(cell) && numbers.insert(cell).second) {
      labels.push_back(FormatNumber(cell));
    }
  }
  return Categories(InNaturalOrder(labels));
}

Categories::Categories(std::vector<std::string> labels) : labels_(std::move(labels)) {
  for (size_t i = 0; i < labels_.size(); ++i) {
    by_text_.try_emplace(Key(labels_[i]), i);
    if (std::string folded = Folded(labels_[i]); folded != labels_[i]) {
      const auto [entry, added] = by_folded_.try_emplace(std::move(folded), i);
      if (!added) entry->second = kUnseen;
    }
    if (const std::optional<double> number = ParseNumber(labels_[i])) {
      by_number_.try_emplace(*number, i);
    }
  }
  for (size_t i = 0; i < labels_.size(); ++i) {
    if (const std::optional<double> number = ParseNumber(labels_[i]))
      by_number_.try_emplace(InSinglePrecision(*number), i);
  }
}

Categories::Categories(RecordReader saved) : Categories(saved.Texts("labels")) {}

Record Categories::Save() const { return RecordOf("labels", labels_); }

double Categories::CodeOf(double number) const {
  if (std::isnan(number)) return NAN;
  auto found = by_number_.find(number);
  if (found == by_number_.end()) found = by_number_.find(InSinglePrecision(number));
  return found == by_number_.end() ? kUnseen : found->second;
}

double Categories::CodeOf(const std::string& text) const {
  if (text.empty()) return NAN;
  if (const auto found = by_text_.find(Key(text)); found != by_text_.end()) return found->second;
  if (SpellsMissing(text) || SpellsNone(text)) return NAN;
  if (const auto found = by_text_.find(Tidied(text)); found != by_text_.end()) return found->second;
  const std::string folded = Folded(text);
  for (const auto* codes : {&by_text_, &by_folded_}) {
    if (const auto found = codes->find(folded); found != codes->end()) return found->second;
  }
  // Spreadsheets and pandas drop the zeros from 02139.
  const std::optional<double> number = ParseNumber(text);
  return number ? CodeOf(*number) : kUnseen;
}

std::optional<double> Categories::CodeOfNone() const {
  const double code = CodeOf(std::string("None"));
  return std::isnan(code) ? std::nullopt : std::optional(code);
}

std::vector<double> Categories::Codes(const Column& column) const {
  std::vector<double> codes(column.size());
  for (size_t row = 0; row < codes.size(); ++row) {
    codes[row] = column.is_text() ? CodeOf(column.text[row]) : CodeOf(column.numbers[row]);
  }
  return codes;
}

}  // namespace gpserve
