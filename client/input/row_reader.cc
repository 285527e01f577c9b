#include "client/input/row_reader.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/input/cells.h"
#include "client/input/layout.h"
#include "client/messages.h"

namespace gpserve::client {
namespace {

constexpr size_t kHeaderSearchLines = 50;
constexpr size_t kSampleCells = 200'000;

// What pandas calls an index that it wrote without a name and then read back.
constexpr std::string_view kRereadIndex = "Unnamed: 0";

// The number of cells up to the last one that is not empty.
size_t FilledWidth(const Cells& cells) {
  return std::ranges::find_if_not(cells.rbegin(), cells.rend(), &std::string::empty).base() -
         cells.begin();
}

Cells SplitAtCommas(const std::string& text) { return absl::StrSplit(text, ','); }

}  // namespace

std::optional<Assignment> ParseAssignment(const std::string& argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || std::filesystem::exists(argument)) return std::nullopt;
  if (!IsText(argument)) throw Failure("{} is not UTF-8 text", Quoted(argument));
  return Assignment{argument.substr(0, equals), argument.substr(equals + 1)};
}

RowReader::RowReader(const std::string& path, const std::vector<std::string>& expected)
    : lines_(path) {
  const Layout layout = ChooseLayout(lines_->Peek(kHeaderSearchLines), expected);
  separator_ = layout.separator;
  splitter_.emplace(separator_);
  ReadHeader(layout.header_line);
}

RowReader::RowReader(const std::vector<Assignment>& assignments) : ahead_(1) {
  for (const auto& [column, value] : assignments) {
    header_.push_back(column);
    ahead_.front().cells.push_back(value);
  }
}

RowReader RowReader::FromArguments(const std::vector<std::string>& arguments,
                                   const std::vector<std::string>& expected) {
  std::vector<Assignment> assignments;
  for (const std::string& argument : arguments) {
    const std::optional<Assignment> assignment = ParseAssignment(argument);
    if (!assignment && arguments.size() == 1) return {argument, expected};
    if (!assignment) {
      throw Failure("{} is not COLUMN=VALUE; give one file, or the values of one row",
                    Quoted(argument));
    }
    assignments.push_back(*assignment);
  }
  return RowReader(assignments);
}

void RowReader::ReadHeader(size_t line) {
  while (lines_->number() + 1 < line) lines_->Next();
  Row header;
  if (!ReadRecord(header) || FilledWidth(header.cells) == 0) {
    throw Failure("{} is empty; it needs a line of column names, then rows", lines_->name());
  }
  if (line > 1) Note(Place(line) + " is the header; skipped what is above it");
  header_line_ = line;
  header_ = std::move(header.cells);
  if (header_.front() == kRereadIndex) header_.front().clear();

  Row first;
  if (!ReadRow(first)) throw Failure("{}: there are no rows below this header", Place(line));
  // R's write.table gives its row names no cell in the header. They are words, or count from 1.
  const std::string& first_cell = first.cells.front();
  if (first.cells.size() == header_.size() + 1 && !first.cells.back().empty() &&
      (first_cell == "1" || !ParseNumber(first_cell)) && separator_ != ',') {
    header_.emplace(header_.begin());
  }
  CheckWidth(first);
  ahead_.push_back(std::move(first));
}

bool RowReader::ReadRecord(Row& row) {
  row.line = lines_->number() + 1;
  size_t bytes = 0;
  while (const std::optional<std::string_view> line = lines_->Next()) {
    const Splitter::Outcome outcome = splitter_->Split(*line, row.cells);
    if (outcome == Splitter::Outcome::kComplete) return true;
    bytes += line->size() + 1;
    if (outcome == Splitter::Outcome::kStrayQuote || bytes > kLongestLine) break;
  }
  if (bytes == 0) return false;
  throw Failure(
      "{}: a quote is stray or never closed; put the whole cell in quotes, and double each quote "
      "inside it",
      Place(row.line));
}

bool RowReader::ReadRow(Row& row) {
  if (!lines_) return false;
  while (ReadRecord(row)) {
    // With one column, "" is how a missing value is told from an empty line.
    if (FilledWidth(row.cells) > 0 || (header_.size() == 1 && row.cells.size() == 1)) {
      total_line_ = absl::EqualsIgnoreCase(row.cells.front(), "total") ? row.line : 0;
      return true;
    }
    ++empty_rows_;
  }
  if (const size_t count = std::exchange(empty_rows_, 0); count > 0) {
    Note(fmt::format("skipped {} in {}", Counted(count, "empty row"), lines_->name()));
  }
  if (const size_t line = std::exchange(total_line_, 0); line > 0) {
    Note(Place(line) + " is read as data, but looks like a total; if it is one, delete it");
  }
  return false;
}

void RowReader::CheckWidth(Row& row) const {
  if (row.cells.size() == header_.size()) return;
  if (row.cells.size() < FilledWidth(header_) || FilledWidth(row.cells) > header_.size()) {
    throw Failure(
        "{}: it has {} but the header on line {} has {}; give it one cell for each column, and "
        "quote any cell that holds the separator",
        Place(row.line), Counted(row.cells.size(), "cell"), header_line_, header_.size());
  }
  row.cells.resize(header_.size());
}

const std::deque<Row>& RowReader::Sample() {
  for (Row row; ahead_.size() * header_.size() < kSampleCells && ReadRow(row);) {
    CheckWidth(row);
    ahead_.push_back(row);
  }
  return ahead_;
}

bool RowReader::Next(Row& row) {
  if (!ahead_.empty()) {
    row = std::move(ahead_.front());
    ahead_.pop_front();
    return true;
  }
  if (!ReadRow(row)) return false;
  CheckWidth(row);
  return true;
}

bool RowReader::Has(std::string_view column) const {
  return std::ranges::find(header_, column) != header_.end();
}

size_t RowReader::IndexOf(std::string_view column) const {
  const auto found = std::ranges::find(header_, column);
  if (found == header_.end() && header_.empty()) {
    throw Failure("the model needs {}; give a CSV file, or type {}=VALUE", Quoted(column), column);
  }
  if (found == header_.end()) {
    throw Failure("{}: there is no column {}; {}", Place(header_line_), Quoted(column),
                  Alternatives(column, header_));
  }
  if (std::find(found + 1, header_.end(), column) != header_.end()) {
    throw Failure("{}: two columns are named {}; rename one", Place(header_line_), Quoted(column));
  }
  return found - header_.begin();
}

std::vector<std::string> RowReader::Resolve(const std::vector<std::string>& names) const {
  std::vector<std::string> resolved;
  for (const std::string& name : names) {
    const Cells parts = Has(name) ? Cells{name} : SplitAtCommas(name);
    for (const std::string& part : parts) resolved.push_back(header_[IndexOf(part)]);
  }
  return resolved;
}

std::string RowReader::Place(size_t line) const {
  return lines_ ? fmt::format("{}, line {}", lines_->name(), line) : "the typed row";
}

}  // namespace gpserve::client
