#include "client/input/row_reader.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/input/cells.h"
#include "client/input/layout.h"
#include "client/messages.h"

namespace gpserve::client {
namespace {

constexpr size_t kHeaderSearchLines = 50;
constexpr size_t kMostDoubtfulRows = 20;  // that are not empty
constexpr size_t kFewestTotalled = 2;
constexpr size_t kSampleCells = 200'000;

// What pandas calls an index that it wrote without a name and then read back.
constexpr std::string_view kRereadIndex = "Unnamed: 0";

// The number of cells up to the last one that is not empty.
size_t FilledWidth(const Cells& cells) {
  return std::ranges::find_if_not(cells.rbegin(), cells.rend(), &std::string::empty).base() -
         cells.begin();
}

Cells SplitAtCommas(const std::string& text) { return absl::StrSplit(text, ','); }

bool IsLabelledTotal(const Cells& cells) {
  const auto first = std::ranges::find_if_not(cells, &std::string::empty);
  if (first == cells.end()) return false;
  const absl::string_view word = absl::StripSuffix(*first, ":");
  return std::ranges::any_of(
      std::array{"total", "totals", "grand total", "sum"},
      [&](const char* label) { return absl::EqualsIgnoreCase(word, label); });
}

}  // namespace

std::optional<Assignment> ParseAssignment(const std::string& argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || std::filesystem::exists(argument)) return std::nullopt;
  if (!IsText(argument)) throw Failure("{} is not UTF-8 text", Quoted(argument));
  return Assignment{argument.substr(0, equals), argument.substr(equals + 1)};
}

RowReader::RowReader(const std::string& path, const FileOptions& options,
                     const std::vector<std::string>& expected)
    : lines_(std::in_place, path, options) {
  const std::vector<std::string> first_lines = lines_->Peek(kHeaderSearchLines);
  const Layout layout = options.no_header ? Layout{ChooseSeparator(first_lines)}
                                          : ChooseLayout(first_lines, expected);
  separator_ = is_workbook() ? '\t' : layout.separator;
  splitter_.emplace(separator_);
  ReadHeader(layout.header_line, options.no_header, expected);
}

RowReader::RowReader(const std::vector<Assignment>& assignments) : ahead_(1) {
  Cells names;
  for (const auto& [column, value] : assignments) {
    names.push_back(column);
    ahead_.front().cells.push_back(value);
  }
  header_ = {names, names};
}

RowReader RowReader::Of(const Source& source, const std::vector<std::string>& expected) {
  const std::vector<std::string>& arguments = source.arguments;
  std::vector<Assignment> assignments;
  for (const std::string& argument : arguments) {
    const std::optional<Assignment> assignment = ParseAssignment(argument);
    if (!assignment && arguments.size() == 1) return {argument, source.file, expected};
    if (!assignment) {
      throw Failure("{} is not COLUMN=VALUE; give one file, or the values of one row",
                    Quoted(argument));
    }
    assignments.push_back(*assignment);
  }
  return RowReader(assignments);
}

void RowReader::ReadHeader(size_t line, bool is_data, const std::vector<std::string>& expected) {
  while (lines_->number() + 1 < line) lines_->Next();
  Row top;
  while (ReadRecord(top) && FilledWidth(top.cells) == 0) {
  }
  if (FilledWidth(top.cells) == 0)
    throw Failure("{} is empty; it needs a line of column names, then rows", lines_->name());
  header_line_ = top.line;
  if (is_data) {
    header_ = Header::Numbered(top.cells.size());
    return Take(top);
  }
  if (line > 1) Note(Place(line) + " is the header; skipped what is above it");
  if (top.cells.front() == kRereadIndex) top.cells.front().clear();

  Row first;
  bool has_rows = false;
  while ((has_rows = ReadRecord(first)) && first.cells.empty()) ++empty_rows_;
  // R's write.table gives its row names no cell in the header. They are words, or count from 1.
  if (has_rows && first.cells.size() == top.cells.size() + 1 && !first.cells.back().empty() &&
      (first.cells.front() == "1" || !ParseNumber(first.cells.front())) && separator_ != ',')
    top.cells.emplace(top.cells.begin());
  header_ = {std::move(top.cells), expected};
  if (has_rows) Take(first);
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

void RowReader::Take(Row& row) {
  const size_t filled = FilledWidth(row.cells);
  // With one column, "" is how a missing value is told from a blank line.
  if (filled == 0 && row.cells.size() < std::min<size_t>(header_.size(), 2)) {
    ++empty_rows_;
  } else if (header_.IsRepeatedBy(row.cells)) {
    Note(Place(row.line) + " repeats the header; skipped it, and any title or total above it");
    // A title stands apart from the rows before it.
    for (Row& earlier : std::exchange(doubtful_, {})) {
      if (earlier.line == last_accepted_line_ + 1 && FilledWidth(earlier.cells) > 0 &&
          earlier.cells.size() == header_.size() && !IsLabelledTotal(earlier.cells))
        Accept(earlier);
    }
  } else if (const bool is_note =
                 filled == 1 && header_.size() > 1 && !ParseNumber(row.cells.front());
             header_.size() > 1 && (filled == 0 || is_note || IsLabelledTotal(row.cells)) &&
             (filled == 0 || doubtful_.size() < kMostDoubtfulRows)) {
    doubtful_.push_back(row);
  } else {
    for (Row& earlier : std::exchange(doubtful_, {})) Accept(earlier);
    Accept(row);
  }
}

void RowReader::Accept(Row& row) {
  if (FilledWidth(row.cells) == 0) row.cells.resize(header_.size());
  CheckWidth(row);
  ++accepted_;
  last_accepted_line_ = row.line;
  if (IsLabelledTotal(row.cells)) total_is_a_category_ = true;
  ahead_.push_back(std::move(row));
}

void RowReader::AllowCategory(const std::string& category) {
  if (IsLabelledTotal({category})) total_is_a_category_ = true;
}

// Empty rows are not data if nothing else follows them, and nor is a total, with any notes below
// it.
void RowReader::Finish() {
  const auto is_total = [](const Row& row) { return IsLabelledTotal(row.cells); };
  if (accepted_ >= kFewestTotalled && !total_is_a_category_ &&
      std::ranges::count_if(doubtful_, is_total) == 1) {
    const auto total = std::ranges::find_if(doubtful_, is_total);
    Note(Place(total->line) + " is a total; skipped it, and anything below it");
    doubtful_.erase(total, doubtful_.end());
  }
  for (; !doubtful_.empty() && FilledWidth(doubtful_.back().cells) == 0; doubtful_.pop_back())
    ++empty_rows_;
  for (Row& row : std::exchange(doubtful_, {})) Accept(row);
  if (const size_t count = std::exchange(empty_rows_, 0); count > 0)
    Note(fmt::format("skipped {} in {}", Counted(count, "empty row"), lines_->name()));
}

// Returns false if that adds no row.
bool RowReader::ReadAhead() {
  const size_t before = ahead_.size();
  while (lines_ && ahead_.size() == before && ReadRecord(spare_)) Take(spare_);
  if (lines_ && ahead_.size() == before) Finish();
  return ahead_.size() > before;
}

void RowReader::CheckWidth(Row& row) const {
  if (row.cells.size() == header_.size()) return;
  if (row.cells.size() < FilledWidth(header()) || FilledWidth(row.cells) > header_.size()) {
    throw Failure(
        "{}: it has {} but the header on line {} has {}; give it one cell for each column, and "
        "quote any cell that holds the separator",
        Place(row.line), Counted(row.cells.size(), "cell"), header_line_, header_.size());
  }
  row.cells.resize(header_.size());
}

const std::deque<Row>& RowReader::Sample() {
  while (ahead_.size() * header_.size() < kSampleCells && ReadAhead()) {
  }
  return ahead_;
}

bool RowReader::Next(Row& row) {
  if (ahead_.empty() && !ReadAhead()) return false;
  spare_ = std::exchange(row, std::move(ahead_.front()));
  ahead_.pop_front();
  return true;
}

void RowReader::RequireRows() {
  if (ahead_.empty() && !ReadAhead())
    throw Failure("{}: there are no rows below this header", Place(header_line_));
}

size_t RowReader::IndexOf(std::string_view column) const {
  const std::optional<size_t> index = header_.Find(column);
  if (index && !header_.IsAmbiguous(*index)) return *index;
  if (index)
    throw Failure("{}: two columns are named {}; rename one", Place(header_line_), Quoted(column));
  if (header().empty())
    throw Failure("the model needs {}; give a CSV file, or type {}=VALUE", Quoted(column), column);
  const bool like_data = lines_ && std::ranges::any_of(header(), [](const std::string& name) {
                           return ParseNumber(name).has_value();
                         });
  throw Failure("{}: there is no column {}; {}", Place(header_line_), Quoted(column),
                like_data ? "if the file has no header, pass --no-header, which names them "
                            "column1, column2 and so on"
                          : Alternatives(column, header()));
}

std::vector<std::string> RowReader::Resolve(const std::vector<std::string>& names) const {
  std::vector<std::string> resolved;
  for (const std::string& name : names) {
    const Cells parts = Has(name) ? Cells{name} : SplitAtCommas(name);
    for (const std::string& part : parts) resolved.push_back(header()[IndexOf(part)]);
  }
  return resolved;
}

std::string RowReader::Place(size_t line) const {
  return lines_ ? fmt::format("{}, line {}", lines_->name(), line) : "the typed row";
}

}  // namespace gpserve::client
