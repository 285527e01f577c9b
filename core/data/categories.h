#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/data/record_reader.h"
#include "core/data/table.h"

namespace gpserve {

// The distinct values of a column, as they were written and in natural order. A value that is not
// among them is taken for the one that differs from it only in spelling, if there is just one.
class Categories {
 public:
  // The code of a value that is not among the categories. That of a missing one is NaN.
  static constexpr double kUnseen = -1;

  // Takes the values in the rows where `keep` is true.
  static Categories Learn(const Column& column, const std::vector<bool>& keep);

  explicit Categories(RecordReader saved);
  Record Save() const;

  // The category that pandas reads as missing, if there is one.
  std::optional<double> CodeOfNone() const;

  size_t size() const { return labels_.size(); }
  const std::vector<std::string>& labels() const { return labels_; }

  // For each row, the index of its category.
  std::vector<double> Codes(const Column& column) const;

 private:
  explicit Categories(std::vector<std::string> labels);

  double CodeOf(const std::string& text) const;
  double CodeOf(double number) const;

  std::vector<std::string> labels_;
  absl::flat_hash_map<std::string, double> by_text_;
  absl::flat_hash_map<std::string, double> by_folded_;  // those that folding changes
  absl::flat_hash_map<double, double> by_number_;
};

}  // namespace gpserve
