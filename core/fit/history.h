#pragma once

#include <vector>

#include "core/data/table.h"
#include "core/train/warm_start.h"

namespace gpserve {

// What an updatable model keeps, beside what it needs to answer.
struct History {
  // Throws unless it would load with these columns. It takes no memory for the rows.
  static void Check(RecordReader saved, const std::vector<std::string>& names);
  static History Load(RecordReader saved);
  Record Save() const;

  Table table;  // as it was read, without the columns that the options ignore
  std::vector<WarmStart::LearnedKernel> kernels = {};
};

}  // namespace gpserve
