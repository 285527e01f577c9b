#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/data/table.h"

// The rows of a table that are there for a person to read, and are not data.
namespace gpserve {

// For each row, whether it repeats the header, or is the last and is labelled as a total.
std::vector<bool> FindNonDataRows(const std::vector<Column>& columns, size_t rows);

// The sums of the columns of a table that has been read, and may come in parts.
class RunningSums {
 public:
  // Whether the last of these rows holds the sums of all the rows before it.
  bool AddAndCheckLast(const Table& rows);

 private:
  struct Sum {
    void Add(double term);

    double value = 0;
    size_t terms = 0;
  };

  std::map<std::string, Sum> sums_;  // by column
  size_t rows_ = 0;
};

// Leaves those rows out of a table that has been read since, or else a last row that holds the sums
// of the others, and says so.
void DropNonDataRows(const std::vector<bool>& non_data, Table& table,
                     std::vector<std::string>& warnings);

}  // namespace gpserve
