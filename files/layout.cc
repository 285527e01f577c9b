#include "files/layout.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "core/text/spelling.h"
#include "files/cells.h"
#include "files/splitter.h"

namespace gpserve::files {
namespace {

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

// What one line is like, under one separator. An index has no name, and counts as if it had.
struct LineShape {
  LineShape(const Cells& cells, const std::set<std::string>& wanted) : width(cells.size()) {
    std::set<std::string> found;
    for (const std::string& cell : cells) {
      if (cell.empty()) continue;
      ++filled;
      if (!ParseNumber(cell)) ++names;
      if (std::string folded = Folded(cell); wanted.contains(folded))
        found.insert(std::move(folded));
    }
    expected = found.size();
    if (filled > 0 && cells.front().empty()) ++filled;
    if (names > 0 && cells.front().empty()) ++names;
  }

  bool has_numbers() const { return names < filled; }

  size_t width;
  size_t filled = 0;
  size_t names = 0;
  size_t expected = 0;
};

// A line that may be the header. Of two, that with the greater merit is.
struct Candidate {
  size_t index = 0;
  std::array<size_t, 3> merit = {};
};

// The line with the most expected names. Among equals it has the most names, and then is earliest.
Candidate ByNames(const std::vector<LineShape>& lines) {
  Candidate best;
  std::map<size_t, size_t> most_names_by_width;
  for (size_t index = 0; index < lines.size(); ++index) {
    const LineShape& line = lines[index];
    // Below a fuller line of its width this is data, even if a cell spells a column's name.
    size_t& most_names = most_names_by_width[line.width];
    if (line.names < most_names) continue;
    most_names = line.names;
    if (const Candidate each{index, {line.expected, line.names}};
        line.expected > 0 && each.merit > best.merit)
      best = each;
  }
  return best;
}

// The first line that fills most of the usual width. Those above it are titles.
Candidate ByShape(const std::vector<LineShape>& lines, char separator) {
  std::pair<size_t, size_t> usual;  // how many lines have the width, and the width
  size_t fullest = 0;
  for (const LineShape& line : lines) {
    const auto count =
        static_cast<size_t>(std::ranges::count(lines, line.width, &LineShape::width));
    if (line.filled > 0) usual = std::max(usual, {count, line.width});
  }
  const auto [count, width] = usual;
  for (const LineShape& line : lines) {
    if (line.width == width) fullest = std::max(fullest, line.filled);
  }
  const auto is_above_numbers = [&](auto line) {
    return !line->has_numbers() && line + 1 != lines.end() && line[1].has_numbers();
  };
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    // R gives its row names no cell in the header.
    const bool lacks_row_names =
        separator != ',' && line->width + 1 == width && is_above_numbers(line);
    if (2 * line->filled <= fullest ||
        (line->width < width && line->filled < fullest && !lacks_row_names))
      continue;
    // A title may have several cells.
    const auto full = std::ranges::find(line, lines.end(), fullest, &LineShape::filled);
    if (full != lines.end() && is_above_numbers(full) && !is_above_numbers(line)) line = full;
    const auto index = static_cast<size_t>(line - lines.begin());
    const bool splits = line->width > 1 && (line->names > 0 || index == 0);
    return {index, {0, splits ? count : 0, splits ? line->names : 0}};
  }
  return {};
}

}  // namespace

Layout ChooseLayout(const std::vector<std::string>& first_lines, std::string_view separators,
                    const std::vector<std::string>& expected) {
  std::set<std::string> wanted;
  for (const std::string& name : expected) wanted.insert(Folded(name));
  Layout layout;
  std::optional<Candidate> best;
  for (const char separator : separators) {
    std::vector<LineShape> lines;
    while (lines.size() < first_lines.size())
      lines.emplace_back(RecordAt(first_lines, lines.size(), separator), wanted);
    for (const Candidate& each : {ByNames(lines), ByShape(lines, separator)}) {
      if (best && each.merit <= best->merit) continue;
      best = each;
      layout = {separator, each.index};
    }
  }
  return layout;
}

char ChooseSeparator(const std::vector<std::string>& first_lines, std::string_view separators) {
  // A decimal comma would split lines unevenly, and beside a semicolon it is the less likely.
  for (const char separator : separators) {
    std::set<size_t> widths;
    for (size_t index = 0; index < first_lines.size(); ++index)
      widths.insert(RecordAt(first_lines, index, separator).size());
    widths.erase(0);
    if (widths.size() == 1 && *widths.begin() > 1) return separator;
  }
  return separators.size() == 1 ? separators.front() : ',';
}

}  // namespace gpserve::files
