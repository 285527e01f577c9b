#include "files/row_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "core/text/spelling.h"
#include "files/cells.h"
#include "files/layout.h"
#include "files/messages.h"

namespace gpserve::files {
namespace {

constexpr size_t kHeaderSearchLines = 50;
constexpr size_t kMostDoubtfulRows = 20;   // that are not empty
constexpr size_t kMostEmptyRows = 10'000;  // together, with data below them
constexpr size_t kFewestTotalled = 2;
constexpr size_t kSampleCells = 200'000;
constexpr size_t kSampleBytes = 16 << 20;
constexpr size_t kGrowthOfACell = 4;
constexpr size_t kBytesOfAColumn = 1000;  // in the header's indexes, and in the doubtful rows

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
  return first != cells.end() && SpellsTotal(*first);
}

std::string_view SeparatorsOf(const v1::FileFormat& format) {
  const std::string& stated = format.separator();
  if (stated.size() > 1 || stated.find_first_of("\"\r\n") != std::string::npos)
    throw Failure("{} cannot be the separator; give one character, such as ;", Quoted(stated));
  return stated.empty() ? kSeparators : stated;
}

}  // namespace

RowReader::RowReader(std::unique_ptr<Input> input, const v1::FileFormat& format,
                     const std::vector<std::string>& expected)
    : input_(std::move(input)),
      bad_rows_(format.bad_rows()),
      lines_(std::in_place, *input_, format) {
  while (lines_->number() + 1 < format.header_line()) {
    if (!lines_->Next())
      throw Failure("{} has no line {} for the header", input_->name(), format.header_line());
  }
  const std::vector<std::string> first_lines = lines_->Peek(kHeaderSearchLines);
  const std::string_view separators = is_workbook() ? "\t" : SeparatorsOf(format);
  const Layout layout = format.no_header() ? Layout{ChooseSeparator(first_lines, separators)}
                                           : ChooseLayout(first_lines, separators, expected);
  splitter_.emplace(separator_ = layout.separator);
  if (layout.titles > 0 && format.header_line() == 0) {
    while (lines_->number() < layout.titles) lines_->Next();
    input_->Note(Place(layout.titles + 1) + " is the header; skipped what is above it");
  }
  ReadHeader(format.no_header(), expected);
}

RowReader::RowReader(const std::vector<Assignment>& assignments) : ahead_(1) {
  Cells names;
  for (const auto& [column, value] : assignments) {
    names.push_back(column);
    ahead_.front().cells.push_back(value);
  }
  header_ = {names, names};
}

void RowReader::ReadHeader(bool is_data, const std::vector<std::string>& expected) {
  Row top;
  while (ReadRecord(top) && FilledWidth(top.cells) == 0) {
  }
  if (FilledWidth(top.cells) == 0)
    throw Failure("{} is empty; it needs a line of column names, then rows", input_->name());
  header_line_ = top.line;
  input_->Reserve(kBytesOfAColumn * top.cells.size());
  if (is_data) {
    header_ = Header::Numbered(top.cells.size());
    return Take(top);
  }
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
    if (outcome == Splitter::Outcome::kTooWide)
      throw Failure("{}: it is over the limit of {} cells", Place(row.line), Splitter::kMostCells);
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
    input_->Note(Place(row.line) +
                 " repeats the header; skipped it, and any title or total above it");
    surplus_rows_ = 0;
    // A title stands apart from the rows before it.
    for (Row& earlier : std::exchange(doubtful_, {})) {
      if (earlier.line == last_accepted_line_ + 1 && FilledWidth(earlier.cells) > 0 &&
          earlier.cells.size() == header_.size() && !IsLabelledTotal(earlier.cells))
        Accept(earlier);
    }
  } else if (filled == 0 && header_.size() > 1) {
    doubtful_.size() < kMostEmptyRows ? doubtful_.push_back({row.line, {}})
                                      : static_cast<void>(++surplus_rows_);
  } else if (const bool is_note = filled == 1 && !ParseNumber(row.cells.front());
             header_.size() > 1 && (is_note || IsLabelledTotal(row.cells)) &&
             doubtful_.size() < kMostDoubtfulRows) {
    doubtful_.push_back(row);
  } else if (surplus_rows_ > 0) {
    throw Failure("{}: the empty rows above it are over the limit of {}; delete them, or this row",
                  Place(row.line), kMostEmptyRows);
  } else {
    SettleDoubtful();
    Accept(row);
  }
}

void RowReader::SettleDoubtful() {
  for (Row& row : std::exchange(doubtful_, {})) Accept(row);
}

void RowReader::Accept(Row& row) {
  row.fault = WidthFault(row);
  if (!row.fault.empty()) {
    if (bad_rows_ == v1::BAD_ROWS_SKIP) {
      ++skipped_rows_;
    } else if (bad_rows_ != v1::BAD_ROWS_FLAG) {
      throw Failure("{}: {}", Place(row.line), row.fault);
    }
    row.fault = fmt::format("line {}: {}", row.line, row.fault);
    row.cells.clear();
  }
  if (row.line >= total_line_) {
    row.fault = fmt::format("line {}: it {} a total", row.line,
                            row.line == total_line_ ? "looks like" : "is below");
  }
  if (!row.cells.empty()) row.cells.resize(header_.size());
  input_->CheckGrowth(kGrowthOfACell * ++accepted_ * header_.size());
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
    if (bad_rows_ == v1::BAD_ROWS_FLAG) {
      total_line_ = total->line;
    } else {
      input_->Note(Place(total->line) + " is a total; skipped it, and anything below it");
      doubtful_.erase(total, doubtful_.end());
    }
  }
  for (; !doubtful_.empty() && FilledWidth(doubtful_.back().cells) == 0; doubtful_.pop_back())
    ++empty_rows_;
  SettleDoubtful();
  if (const size_t count = std::exchange(empty_rows_, 0) + std::exchange(surplus_rows_, 0);
      count > 0)
    input_->Note(fmt::format("skipped {} in {}", Counted(count, "empty row"), input_->name()));
  if (const size_t count = std::exchange(skipped_rows_, 0); count > 0)
    input_->Note(fmt::format("skipped {} with too many or too few cells in {}",
                             Counted(count, "row"), input_->name()));
}

// Returns false if that adds no row.
bool RowReader::ReadAhead() {
  const size_t before = ahead_.size();
  while (lines_ && ahead_.size() == before && ReadRecord(spare_)) Take(spare_);
  if (lines_ && ahead_.size() == before) Finish();
  return ahead_.size() > before;
}

std::string RowReader::WidthFault(const Row& row) const {
  if (row.cells.size() == header_.size()) return "";
  const size_t filled = FilledWidth(row.cells);
  if (filled == 0 || (row.cells.size() >= FilledWidth(header()) && filled <= header_.size()))
    return "";
  return fmt::format(
      "it has {} but the header on line {} has {}; give it one cell for each column, and quote any "
      "cell that holds the separator",
      Counted(row.cells.size(), "cell"), header_line_, header_.size());
}

const std::deque<Row>& RowReader::Sample() {
  while (ahead_.size() * header_.size() < kSampleCells && sampled_bytes_ < kSampleBytes &&
         ReadAhead()) {
    size_t bytes = sizeof(Row) + ahead_.back().fault.size();
    for (const std::string& cell : ahead_.back().cells) bytes += sizeof(std::string) + cell.size();
    input_->Reserve(bytes);
    sampled_bytes_ += bytes;
  }
  return ahead_;
}

bool RowReader::Next(Row& row) {
  if (ahead_.empty() && !ReadAhead()) return false;
  spare_ = std::exchange(row, std::move(ahead_.front()));
  ahead_.pop_front();
  row.cells.resize(header_.size());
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
  return lines_ ? fmt::format("{}, line {}", input_->name(), line) : "the typed row";
}

}  // namespace gpserve::files
