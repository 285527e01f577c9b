#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/api/queries.h"
#include "core/data/column_encoding.h"

namespace gpserve {

// Turns the predictors of a table into rows of features. It is learned once and stored.
class Encoder {
 public:
  // The cells of each column that the encoder uses. It may borrow from the table.
  using Cells = std::vector<Numbers>;

  Encoder() = default;
  explicit Encoder(RecordReader saved);
  Record Save() const;

  // Reads one more column in this way, unless that is null.
  void Add(std::string name, std::shared_ptr<const ColumnEncoding> encoding);
  // What becomes of a number beyond those of training, in a column that may only count the rows.
  struct Limits {
    double low = -INFINITY;
    double high = INFINITY;
    bool unknown = false;  // whether it is taken as a blank, or else as the nearer limit
  };
  void Limit(size_t column, Limits limits) { predictors_[column].limits = limits; }

  // A table may lack this column of categories, and a new one is no surprise.
  void MakeOptional(std::string_view name);

  // The encoder of just the columns that have these features.
  Encoder OfFeatures(const std::vector<Index>& features) const;
  const std::string& name_of_column(size_t column) const { return predictors_[column].name; }

  const std::string& name_of_feature(size_t feature) const {
    return name_of_column(column_of_feature_[feature]);
  }

  const ColumnEncoding& encoding(size_t column) const { return *predictors_[column].encoding; }
  bool is_categorical(size_t column) const { return encoding(column).is_categorical(); }
  size_t columns() const { return predictors_.size(); }
  size_t width() const { return column_of_feature_.size(); }

  // For each feature, its column among those that were not left out.
  const std::vector<size_t>& column_of_feature() const { return column_of_feature_; }

  // Finds and checks the columns. Errors count rows from `first_row`.
  absl::StatusOr<Cells> Read(const Table& table, uint64_t first_row) const;

  // A hash of a row's cells and its group. It is stored, so it must never change.
  static double KeyOf(const Cells& cells, size_t row, Index group);

  UnseenCategories CountUnseen(const Cells& cells) const;

  // As ColumnEncoding::Write, for whole rows.
  std::vector<double> Write(const Cells& cells, std::span<const uint32_t> rows, double doubt,
                            View<float> features) const;

 private:
  struct Predictor {
    std::string name;
    std::shared_ptr<const ColumnEncoding> encoding;
    size_t first_feature = 0;
    size_t width = 0;
    Limits limits = {};
    bool optional = false;
  };

  std::vector<Predictor> predictors_;
  std::vector<size_t> column_of_feature_;
};

}  // namespace gpserve
