#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "files/package.h"

namespace gpserve::files {

// Where a cell is in a sheet. Both count from 1.
struct Address {
  // Of a reference such as AB12. A part that it lacks is 0.
  static Address Of(std::string_view reference);
  bool is_valid() const;
  auto operator<=>(const Address&) const = default;

  uint32_t row = 0;
  uint32_t column = 0;
};

// The cells of a sheet that are not empty. Their memory is counted by their package.
class Grid {
 public:
  explicit Grid(Package& package) : package_(&package) {}

  void Add(Address address, std::string_view text);
  // Gives the first cell's text to the rows below it. It does not spread sideways, since that would
  // make a title look like a header.
  void Merge(Address first, Address last);
  bool empty() const { return cells_.empty(); }

  // A line for each row, with tabs between its cells.
  std::string TakeText();

 private:
  struct Cell {
    Address address;
    std::string text;  // as it is in a line
  };

  void Sort();
  void FillMerged();

  Package* package_;
  std::vector<Cell> cells_;
  std::vector<std::pair<Address, uint32_t>> merged_;  // the first cell, and the last row
};

}  // namespace gpserve::files
