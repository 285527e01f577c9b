#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace gpserve::files {

enum class Format : uint8_t { kAligned, kCsv, kJson };

std::string JsonString(const std::string& text);

// A number for a person to read, to four or five digits.
std::string Rounded(double value);

// Named columns of one length, on their way out as text. NaN is an empty cell.
class Sheet {
 public:
  // Adds a column of text, of true and false, or of numbers: what `cell` makes of each item.
  template <typename Items, typename Cell = std::identity>
  void Add(std::string name, const Items& items, Cell cell = {}) {
    using Value = std::decay_t<decltype(std::invoke(cell, *items.begin()))>;
    constexpr bool kIsNumber = std::is_arithmetic_v<Value> && !std::is_same_v<Value, bool>;
    std::vector<std::conditional_t<kIsNumber, double, Value>> values;
    values.reserve(items.size());
    for (const auto& item : items) values.push_back(std::invoke(cell, item));
    columns_.push_back({std::move(name), std::move(values)});
  }

  size_t rows() const;
  // About what its cells take in memory.
  size_t Bytes() const;

  // Puts the columns of `input` first. One whose name is taken gets the prefix "input_".
  void Prepend(Sheet input);

  // Adds the columns of `more`, each with a prefix.
  void Append(Sheet more, const std::string& prefix);

  // The sheet with these rows, which may repeat.
  static constexpr size_t kBlankRow = SIZE_MAX;
  Sheet Select(const std::vector<size_t>& rows) const;

  // A long answer is several sheets: the first rendered with `first`, and then Ending.
  std::string Render(Format format, bool first) const;
  static std::string Ending(Format format);

  // Prints a sheet that is the whole answer.
  void Print(Format format) const;

 private:
  struct Column {
    std::string name;
    std::variant<std::vector<double>, std::vector<std::string>, std::vector<bool>> values;
  };

  std::string Aligned() const;
  std::string Csv(bool first) const;
  std::string Json(bool first) const;

  std::vector<Column> columns_;
};

}  // namespace gpserve::files
