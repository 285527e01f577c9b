#include "server/http/column_builder.h"

#include <cmath>
#include <limits>
#include <utility>

#include "server/http/json_writer.h"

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

std::string AsText(double number) {
  if (std::isnan(number)) return "";
  const std::string text = NumberText(number);
  // Beside decimal commas, 1.234 would pass for thousands. Core unpads it if it is a category.
  const bool like_thousands = text.size() > 4 && text[text.size() - 4] == '.';
  return like_thousands ? text + "0e0" : text;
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
  google::protobuf::RepeatedField<double> earlier;
  earlier.Swap(column_->mutable_numbers());
  for (const double number : earlier) GPSERVE_RETURN_IF_ERROR(AddText(AsText(number)));
  return AddText(cell.is_string() ? std::move(cell.get_ref<std::string&>()) : cell.dump());
}

absl::Status ColumnBuilder::PadTo(size_t rows) {
  while (size() < rows) GPSERVE_RETURN_IF_ERROR(AddNumber(kMissing));
  return absl::OkStatus();
}

absl::Status ColumnBuilder::AddNumber(double number) {
  if (!column_->text().empty()) return AddText(AsText(number));
  GPSERVE_RETURN_IF_ERROR(memory_.Grow(kBytesOfANumber));
  column_->add_numbers(number);
  return absl::OkStatus();
}

absl::Status ColumnBuilder::AddText(std::string text) {
  GPSERVE_RETURN_IF_ERROR(memory_.Grow(kBytesBesideText + text.size()));
  column_->add_text(std::move(text));
  return absl::OkStatus();
}

}  // namespace gpserve::server
