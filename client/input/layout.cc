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
  const std::set<std::string_view> wanted(expected.begin(), expected.end());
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

      const size_t found =
          std::ranges::count_if(std::set<std::string_view>(cells.begin(), cells.end()),
                                [&](std::string_view cell) { return wanted.contains(cell); });
      if (const std::pair score(found, names); score > best_score) {
        best_score = score;
        best = {.separator = separator, .header_line = index + 1};
      }
    }
  }
  return best;
}

}  // namespace gpserve::client
