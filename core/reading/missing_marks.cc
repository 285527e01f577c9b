#include "core/reading/missing_marks.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "core/data/errors.h"
#include "core/text/amounts.h"
#include "core/text/spelling.h"

namespace gpserve {

MissingMarks::MissingMarks(const std::vector<std::string>& stated) {
  for (const std::string& mark : stated) {
    texts_.push_back(Tidied(mark));
    if (const std::optional<Amount> amount = ParseAmount(mark, '.'))
      numbers_.push_back(amount->value);
  }
}

bool MissingMarks::IsStated(std::string_view cell) const {
  return !texts_.empty() && std::ranges::count(texts_, Tidied(cell)) > 0;
}

bool MissingMarks::IsStated(double number) const {
  return std::ranges::count(numbers_, number) > 0;
}

bool MissingMarks::IsBlank(const std::string& cell) const {
  return SpellsMissing(cell) || SpellsNone(cell) || IsStated(cell);
}

void MissingMarks::Erase(Column& column) const {
  if (texts_.empty()) return;
  for (size_t row = 0; row < column.size(); ++row) {
    if ((!column.numbers.empty() && IsStated(column.numbers[row])) ||
        (column.is_text() && IsStated(column.text[row])))
      Blank(column, row);
  }
}

void Blank(Column& column, size_t row) {
  if (!column.numbers.empty()) column.numbers[row] = NAN;
  if (column.is_text()) column.text[row].clear();
}

bool HasCodeNa(const Column& column, const std::vector<bool>& idle) {
  bool has_na = false;
  bool has_blank = false;
  bool has_code = false;
  for (size_t row = 0; row < column.text.size(); ++row) {
    if (idle[row]) continue;
    const std::string_view cell = Trimmed(column.text[row]);
    has_na = has_na || cell == "NA";
    has_blank = has_blank || cell.empty();
    has_code = has_code || (cell.size() >= 2 && cell.size() <= 4 && cell != "TRUE" &&
                            std::ranges::all_of(cell, absl::ascii_isupper) && !SpellsMissing(cell));
  }
  return has_na && has_blank && has_code;
}

std::vector<std::string> WordsLikeMissing(const Column& column) {
  std::set<std::string> words;
  for (const std::string& cell : column.text) {
    if (!Trimmed(cell).empty() && SpellsMissing(cell)) words.emplace(Trimmed(cell));
  }
  return {words.begin(), words.end()};
}

absl::Status CheckFewClassesAreNa(const Column& target) {
  constexpr size_t kFewest = 5;
  const auto count = static_cast<size_t>(std::ranges::count(target.text, "NA", Trimmed));
  if (count < std::max(kFewest, target.size() / 20)) return absl::OkStatus();
  return ColumnError(target.name,
                     std::to_string(count) +
                         " of its cells are NA, which could be a class or could mean missing; pass "
                         "--not-na NA to make it a class, or --na NA to leave those rows out");
}

}  // namespace gpserve
