#include "client/input/layout.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "client/input/cells.h"
#include "client/input/splitter.h"

namespace gpserve::client {
namespace {

// A file of one column ties under all of these. The first leaves its decimal commas alone.
constexpr std::string_view kSeparators = "\t;,|";

// The cells of the record that starts at a line, or none if its quotes are wrong.
Cells RecordAt(const std::vector<std::string>& lines, size_t index, char separator) {
  Splitter splitter(separator);
  Cells cells;
  auto outcome = Splitter::Outcome::kInsideQuotes;
  while (outcome == Splitter::Outcome::kInsideQuotes && index < lines.size()) {
    outcome = splitter.Split(lines[index++], cells);
  }
  return outcome == Splitter::Outcome::kComplete ? cells : Cells();
}

size_t CountNames(const Cells& cells) {
  const size_t words = std::ranges::count_if(
      cells, [](const std::string& cell) { return !cell.empty() && !ParseNumber(cell); });
  const bool has_unnamed_index = words > 0 && cells.front().empty();
  return words + (has_unnamed_index ? 1 : 0);
}

}  // namespace

Layout ChooseLayout(const std::vector<std::string>& first_lines,
                    const std::vector<std::string>& expected) {
  std::set<std::string> wanted;
  for (const std::string& name : expected) wanted.insert(FoldedName(name));
  Layout best;
  std::pair<size_t, size_t> best_score;
  for (const char separator : kSeparators) {
    std::map<size_t, size_t> most_names_by_width;
    for (size_t index = 0; index < first_lines.size(); ++index) {
      const Cells cells = RecordAt(first_lines, index, separator);
      const size_t names = CountNames(cells);
      // Below a fuller line of its width this is data, even if a cell spells a column's name.
      size_t& most_names = most_names_by_width[cells.size()];
      if (names < most_names) continue;
      most_names = names;

      std::set<std::string> found;
      for (const std::string& cell : cells) {
        if (std::string folded = FoldedName(cell); wanted.contains(folded))
          found.insert(std::move(folded));
      }
      if (const std::pair score(found.size(), names); score > best_score) {
        best_score = score;
        best = {.separator = separator, .header_line = index + 1};
      }
    }
  }
  return best;
}

char ChooseSeparator(const std::vector<std::string>& first_lines) {
  // A decimal comma would split lines unevenly, and beside a semicolon it is the less likely.
  for (const char separator : kSeparators) {
    std::set<size_t> widths;
    for (size_t index = 0; index < first_lines.size(); ++index)
      widths.insert(RecordAt(first_lines, index, separator).size());
    widths.erase(0);
    if (widths.size() == 1 && *widths.begin() > 1) return separator;
  }
  return ',';
}

}  // namespace gpserve::client
