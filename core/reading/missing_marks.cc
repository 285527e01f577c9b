#include "core/reading/missing_marks.h"

#include <algorithm>
#include <cmath>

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
  std::ranges::replace_if(column.numbers, [&](double number) { return IsStated(number); }, NAN);
  std::ranges::replace_if(column.text, [&](const std::string& cell) { return IsStated(cell); }, "");
}

}  // namespace gpserve
