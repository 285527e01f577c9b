#include "files/grid.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace gpserve::files {
namespace {

constexpr uint32_t kMostColumns = 16'384;
constexpr uint32_t kMostRows = 1 << 20;

}  // namespace

Address Address::Of(std::string_view reference) {
  Address address;
  for (const char sign : reference) {
    if (absl::ascii_isdigit(sign) && address.row <= kMostRows)
      address.row = (10 * address.row) + (sign - '0');
    if (absl::ascii_isalpha(sign) && address.column <= kMostColumns)
      address.column = (26 * address.column) + (absl::ascii_toupper(sign) - 'A' + 1);
  }
  return address;
}

bool Address::is_valid() const {
  return row >= 1 && row <= kMostRows && column >= 1 && column <= kMostColumns;
}

void Grid::Add(Address address, std::string_view text) {
  if (text.empty()) return;
  if (!address.is_valid()) throw package_->Damaged();
  package_->Hold((2 * sizeof(Cell)) + text.size());
  if (text.find_first_of("\"\t\r\n") == std::string_view::npos)
    return cells_.push_back({address, std::string(text)});
  const std::string inside =
      absl::StrReplaceAll({text.data(), text.size()}, {{"\"", "\"\""}, {"\r", ""}, {"\n", " "}});
  cells_.push_back({address, '"' + inside + '"'});
}

void Grid::Merge(Address first, Address last) {
  package_->Hold(2 * sizeof merged_.front());
  merged_.emplace_back(first, last.row);
}

// Of two cells at one address, the first stays.
void Grid::Sort() {
  if (!std::ranges::is_sorted(cells_, {}, &Cell::address))
    std::ranges::stable_sort(cells_, {}, &Cell::address);
  cells_.erase(std::ranges::unique(cells_, {}, &Cell::address).begin(), cells_.end());
}

void Grid::FillMerged() {
  std::vector<Cell> copies;
  for (const auto& [first, last_row] : merged_) {
    const auto top = std::ranges::lower_bound(cells_, first, {}, &Cell::address);
    if (top == cells_.end() || top->address != first) continue;
    for (uint32_t row = first.row + 1; row <= std::min(last_row, cells_.back().address.row);
         ++row) {
      package_->Hold((3 * sizeof(Cell)) + top->text.size());
      copies.push_back({{row, first.column}, top->text});
    }
  }
  std::ranges::move(copies, std::back_inserter(cells_));
}

std::string Grid::TakeText() {
  Sort();
  FillMerged();
  Sort();
  uint32_t width = 0;
  for (const Cell& cell : cells_) width = std::max(width, cell.address.column);
  const std::string_view empty_row = width > 1 ? "\t\n" : "\"\"\n";
  std::string text;
  uint32_t row = 0;
  for (auto cell = cells_.begin(); cell != cells_.end();) {
    const size_t before = text.size();
    while (++row < cell->address.row) text += empty_row;
    uint32_t column = 1;
    for (; cell != cells_.end() && cell->address.row == row; ++cell) {
      text.append(cell->address.column - column, '\t');
      column = cell->address.column;
      text += cell->text;
    }
    text.append(width - column, '\t') += '\n';
    package_->Hold(2 * (text.size() - before));
  }
  cells_ = {};
  return text;
}

}  // namespace gpserve::files
