#include "client/input/decimal_mark.h"

#include "client/messages.h"

namespace gpserve::client {
namespace {

bool CouldGroupThousands(std::string_view number) {
  number.remove_prefix(number.find_first_not_of("+-"));
  const size_t comma = number.find(',');
  return comma >= 1 && comma <= 3 && number.size() == comma + 4 && !number.starts_with('0');
}

}  // namespace

// Spreadsheets separate with semicolons exactly where the comma is decimal.
DecimalMark::DecimalMark(const RowReader& reader, bool comma)
    : reader_(reader), comma_is_certain_(comma || reader.separator() == ';') {}

void DecimalMark::See(std::string_view number, size_t line) {
  if (number.find(',') != std::string_view::npos) {
    if (!comma_) comma_ = {std::string(number), line};
    comma_is_certain_ = comma_is_certain_ || !CouldGroupThousands(number);
  } else if (!point_ && number.find('.') != std::string_view::npos) {
    point_ = {std::string(number), line};
  }
  if (point_ && comma_) {
    throw Failure(
        "{}: {} (line {}) has a point and {} (line {}) has a comma; use one decimal mark, and no "
        "thousands separator",
        reader_.Place(line), Quoted(point_->number), point_->line, Quoted(comma_->number),
        comma_->line);
  }
}

void DecimalMark::CheckCertain() const {
  if (comma_ && !comma_is_certain_) {
    throw Failure(
        "{}: the comma in {} could be decimal or could group thousands; pass --decimal-comma, or "
        "remove the thousands separators",
        reader_.Place(comma_->line), Quoted(comma_->number));
  }
}

}  // namespace gpserve::client
