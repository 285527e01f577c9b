#include "server/http/column_builder.h"

#include <cmath>
#include <limits>
#include <utility>

namespace gpserve::server {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

// With room to grow, and a copy in core's types.
constexpr size_t kBytesOfANumber = 3 * sizeof(double);
constexpr size_t kBytesBesideText = 96;

bool LosesDigits(const Json& number) {
  constexpr double kFirstGap = 0x1p53;
  return number.is_number_integer() && std::abs(number.get<double>()) >= kFirstGap;
}

}  // namespace

ColumnBuilder::ColumnBuilder(const std::string& name, Lease& memory)
    : column_(std::make_unique<v1::Column>()), memory_(memory) {
  column_->set_name(name);
}

absl::Status ColumnBuilder::Add(Json& cell) {
  if (cell.is_null()) return AddNumber(kMissing);
  if (cell.is_number() && !LosesDigits(cell)) return AddNumber(cell.get<double>());
  if (cell.is_structured()) {
    return CellError(name(), size(), "a cell must be a number, text, true, false or null");
  }
  return AddText(cell.is_string() ? std::move(cell.get_ref<std::string&>()) : cell.dump());
}

absl::Status ColumnBuilder::PadTo(size_t rows) {
  while (size() < rows) GPSERVE_RETURN_IF_ERROR(AddNumber(kMissing));
  return absl::OkStatus();
}

absl::Status ColumnBuilder::AddNumber(double number) {
  const bool beside_text = !column_->text().empty();
  GPSERVE_RETURN_IF_ERROR(memory_.Grow(kBytesOfANumber + (beside_text ? kBytesBesideText : 0)));
  if (beside_text) column_->add_text();
  if (beside_text && std::isnan(number) && column_->numbers().empty()) return absl::OkStatus();
  if (beside_text) column_->mutable_numbers()->Resize(column_->text_size() - 1, kMissing);
  column_->add_numbers(number);
  return absl::OkStatus();
}

absl::Status ColumnBuilder::AddText(std::string text) {
  const size_t added = size() - column_->text_size() + 1;
  GPSERVE_RETURN_IF_ERROR(memory_.Grow((added * kBytesBesideText) + text.size()));
  for (size_t cell = 1; cell < added; ++cell) column_->add_text();
  column_->add_text(std::move(text));
  if (!column_->numbers().empty()) column_->add_numbers(kMissing);
  return absl::OkStatus();
}

}  // namespace gpserve::server
