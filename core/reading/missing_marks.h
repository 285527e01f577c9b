#pragma once

#include <string>
#include <vector>

#include "core/api/column.h"

namespace gpserve {

// The cells that the user says are missing, beside the usual ones.
class MissingMarks {
 public:
  explicit MissingMarks(const std::vector<std::string>& stated);

  // In a column of numbers or dates.
  bool IsBlank(const std::string& cell) const;
  bool IsStated(double number) const;
  // Makes the stated cells blank.
  void Erase(Column& column) const;

 private:
  bool IsStated(std::string_view cell) const;

  std::vector<std::string> texts_;
  std::vector<double> numbers_;
};

}  // namespace gpserve
