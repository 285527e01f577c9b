#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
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

void Blank(Column& column, size_t row);

// The distinct cells, such as NA and null, that usually mean missing and are not empty.
std::vector<std::string> WordsLikeMissing(const Column& column);

// Whether NA stands among codes such as EU, in a column whose missing cells are empty. The rows
// where `idle` is true do not count.
bool HasCodeNa(const Column& column, const std::vector<bool>& idle);

// Refuses a target of words with so many cells of NA that it may well be a class.
absl::Status CheckFewClassesAreNa(const Column& target);

}  // namespace gpserve
