#pragma once

#include <string>
#include <vector>

#include "core/predict/input_space.h"

namespace gpserve {

// Makes rows that take some of their columns from one row and the rest from another.
class MixedRows {
 public:
  struct Row {
    Features x;
    RowContext row_context;

    static Row Of(const InputBlock& block, Index index) {
      return {block.x.middleRows(index, 1), RowContextAt(block.row_contexts, index)};
    }
  };
  // All that one column of the table gives a row.
  struct Source {
    std::string name;
    std::vector<Index> features = {};
    bool names_group = false;  // alone, or with others
    bool is_time = false;
    bool is_exposure = false;
  };

  // The inputs must outlive it.
  explicit MixedRows(const InputSpace& inputs);

  const std::vector<Source>& columns() const { return columns_; }
  bool Differ(size_t column, const Row& a, const Row& b) const;
  // In the model's own scale. It is huge in a column that is more to the model than its features.
  double SquaredDistance(size_t column, const Row& a, const Row& b) const;

  // Adds the row that has the chosen columns of `a`, and the others of `b`.
  void Add(const Row& a, const Row& b, const std::vector<bool>& chosen);
  // Returns all that were added, and starts afresh.
  InputBlock Take();

 private:
  const RowContextReader& reader_;
  const Eigen::RowVectorXf& scale_;
  Index dimensions_;
  std::vector<Source> columns_;
  std::vector<float> values_;
  std::vector<RowContext> row_contexts_;
};

}  // namespace gpserve
