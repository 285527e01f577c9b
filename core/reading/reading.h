#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/table.h"
#include "core/reading/cell_style.h"

namespace gpserve {

// For each of the names, the index of the column that has it: exactly, or else in another case or
// spacing; or -1. No column is given to two names.
std::vector<std::ptrdiff_t> MatchNames(const std::vector<std::string>& names,
                                       const std::vector<Column>& columns);

// How a model's training table was read, so that later tables are read in the same way.
struct Reading {
  static Reading Load(RecordReader saved);
  Record Save() const;

  // The same, for those of its columns that are named.
  Reading Only(const std::vector<std::string>& wanted) const;

  // Adds a column of categories, unless it has one of that name in some case. Returns the name that
  // it has.
  std::string Include(const std::string& name);

  // Whether Apply would change nothing that matters.
  bool IsNeedless(const Table& table) const;

  // Gives its columns the names and the types that they had in training. It passes on any other
  // column, and leaves an absent one for the model to miss. Errors count rows from `first_row`.
  absl::StatusOr<Table> Apply(const Table& table, uint64_t first_row) const;

  std::vector<std::string> names = {};
  std::vector<CellStyle> styles = {};  // of each
  std::vector<std::string> na = {};
};

}  // namespace gpserve
