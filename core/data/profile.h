#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/categories.h"
#include "core/data/training_rows.h"
#include "core/math/matrix.h"

namespace gpserve {

// A histogram of one column of the training table. Numbers fall between their deciles, or outside
// their range. Categories are one of the commonest, or some other. The last bin is for blanks.
class ColumnProfile {
 public:
  static absl::StatusOr<ColumnProfile> Of(const Column& column, bool categorical,
                                          const TrainingRows& rows);
  explicit ColumnProfile(RecordReader saved);
  Record Save() const {
    return RecordOf("name", name_, "edges", edges_, "common", common_, "counts", counts_);
  }

  const std::string& name() const { return name_; }
  const Vector& counts() const { return counts_; }
  // The bin of each cell. Errors count rows from `first_row`.
  absl::StatusOr<std::vector<Index>> BinsOf(const Column& column, uint64_t first_row) const;

 private:
  ColumnProfile() = default;
  Index bins() const {
    return std::ssize(edges_) + (common_ ? std::ssize(common_->labels()) : 0) + 2;
  }

  std::string name_;
  std::vector<double> edges_;  // a value on one falls below it
  std::optional<Categories> common_;
  Vector counts_;
};

}  // namespace gpserve
