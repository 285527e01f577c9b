#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/table.h"

namespace gpserve {

// The finite number that all of `text` spells, if it does.
std::optional<double> ParseNumber(std::string_view text);

// The shortest text that reads back as `value`. Whole numbers have no exponent.
std::string FormatNumber(double value);

// A column's numbers, borrowed if it has them and parsed if it has text.
class Numbers {
 public:
  // Errors count rows from `first_row`.
  static absl::StatusOr<Numbers> Of(const Column& column, uint64_t first_row = 0);

  // Each row may have several.
  explicit Numbers(std::vector<double> values, size_t width = 1)
      : owned_(std::move(values)), width_(width) {}

  const std::vector<double>& values() const { return borrowed_ != nullptr ? *borrowed_ : owned_; }

  std::span<const double> OfRow(size_t row) const {
    return std::span(values()).subspan(row * width_, width_);
  }

 private:
  explicit Numbers(const std::vector<double>* borrowed) : borrowed_(borrowed) {}

  std::vector<double> owned_;
  const std::vector<double>* borrowed_ = nullptr;
  size_t width_ = 1;
};

}  // namespace gpserve
