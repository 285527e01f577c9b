#pragma once

#include <string>
#include <vector>

#include "core/predict/input_space.h"

namespace gpserve {

// Makes rows that take some of their columns from one row and the rest from another.
class Hybrids {
 public:
  struct Row {
    Features x;
    Occasion occasion;

    static Row Of(const InputBlock& block, Index index) {
      return {block.x.middleRows(index, 1), OccasionAt(block.occasions, index)};
    }
  };
  // All that one column of the table gives a row.
  struct Source {
    std::string name;
    std::vector<Index> features = {};
    bool names_unit = false;  // alone, or with others
  };

  // The inputs must outlive it.
  explicit Hybrids(const InputSpace& inputs);

  const std::vector<Source>& columns() const { return columns_; }
  bool Differ(size_t column, const Row& a, const Row& b) const;

  // Adds the row that has the chosen columns of `a`, and the others of `b`.
  void Add(const Row& a, const Row& b, const std::vector<bool>& chosen);
  // Returns all that were added, and starts afresh.
  InputBlock Take();

 private:
  const OccasionReader& reader_;
  Index dimensions_;
  std::vector<Source> columns_;
  std::vector<float> values_;
  std::vector<Occasion> occasions_;
};

}  // namespace gpserve
