#include "core/reading/measurements.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/text/amounts.h"

namespace gpserve {
namespace {

constexpr size_t kFewestWithBounds = 4;
constexpr size_t kFewestWithMeasure = 11;

std::vector<double> DistinctSorted(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

}  // namespace

std::optional<Parsing> ParseMeasurements(const Column& column, CellStyle style, bool allow_bounds,
                                         const MissingMarks& marks, const std::vector<bool>& idle) {
  std::optional<std::string_view> measure;
  bool has_bounds = false;
  for (size_t row = 0; row < column.size(); ++row) {
    if (idle[row] || marks.IsBlank(column.text[row])) continue;
    const std::optional<Measurement> parts = ParseMeasurement(column.text[row]);
    if (!parts || parts->measure != measure.value_or(parts->measure)) return std::nullopt;
    measure = parts->measure;
    has_bounds = has_bounds || parts->side;
  }
  style.measure = measure.value_or("");
  if (has_bounds ? !allow_bounds : style.measure.empty()) return std::nullopt;

  // At first each bound is read as itself.
  style.step = has_bounds ? std::numeric_limits<double>::min() : 0;
  Parsing parsing = Parsing::Of(column, style, marks, idle);
  const std::vector<double> values = DistinctSorted(parsing.best.values);
  if (values.size() < (has_bounds ? kFewestWithBounds : kFewestWithMeasure)) return std::nullopt;
  if (!has_bounds) return parsing;
  style.step = std::numeric_limits<double>::max();
  for (size_t k = 1; k < values.size(); ++k)
    style.step = std::min(style.step, values[k] - values[k - 1]);
  return Parsing::Of(column, style, marks, idle);
}

}  // namespace gpserve
