#pragma once

#include <cfloat>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/categories.h"
#include "core/data/profiled_rows.h"
#include "core/math/matrix.h"

namespace gpserve {

// A histogram of one column of the training table. Numbers fall between their deciles, or outside
// their range. Categories are one of the commonest, or some other. The last bin is for blanks.
// It also has the column's cells in a sample of the rows.
class ColumnProfile {
 public:
  static constexpr float kBlank = FLT_MAX;

  static absl::StatusOr<ColumnProfile> Of(const Column& column, bool categorical,
                                          const ProfiledRows& rows);
  ColumnProfile(RecordReader saved, const ProfiledRows& rows);
  Record Save() const;

  const std::string& name() const { return name_; }
  bool categorical() const { return common_.has_value(); }
  const Vector& counts() const { return counts_; }
  // The histogram in which copies are not discounted. It is empty if the table has none.
  const Vector& observations() const { return observations_; }
  // Each is a number, the bin of a category, or kBlank. Older models have none.
  const std::vector<float>& sample() const { return sample_; }

  struct Binned {
    std::vector<Index> bins;
    std::vector<float> cells;  // as in the sample
  };
  // Errors count rows from `first_row`.
  absl::StatusOr<Binned> Read(const Column& column, uint64_t first_row) const;

 private:
  ColumnProfile() = default;
  Index bins() const {
    return std::ssize(edges_) + (common_ ? std::ssize(common_->labels()) : 0) + 2;
  }

  std::string name_;
  std::vector<double> edges_;  // a value on one falls below it
  std::optional<Categories> common_;
  Vector counts_;
  Vector observations_;
  std::vector<float> sample_;
};

}  // namespace gpserve
