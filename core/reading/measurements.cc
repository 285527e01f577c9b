#include "core/reading/measurements.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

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
  struct Tally {
    size_t cells = 0;
    bool has_bounds = false;
  };
  std::map<std::string_view, Tally> by_measure;
  size_t filled = 0;
  size_t words = 0;
  for (size_t row = 0; row < column.size(); ++row) {
    if (idle[row] || marks.IsBlank(column.text[row])) continue;
    ++filled;
    if (const std::optional<Measurement> parts = ParseMeasurement(column.text[row])) {
      Tally& tally = by_measure[parts->measure];
      ++tally.cells;
      tally.has_bounds = tally.has_bounds || parts->side;
    } else if (2 * ++words > column.size()) {
      return std::nullopt;
    }
  }
  const auto usual = std::ranges::find_if(
      by_measure, [&](const auto& each) { return 2 * each.second.cells > filled; });
  if (usual == by_measure.end()) return std::nullopt;
  style.measure = usual->first;
  const bool has_bounds = allow_bounds && usual->second.has_bounds;
  // Several endings, as in 1st and 4th, are not a unit.
  if (style.measure.empty() ? !has_bounds : by_measure.size() > 1) return std::nullopt;

  // At first each bound is read as itself.
  style.step = has_bounds ? std::numeric_limits<double>::min() : 0;
  Parsing parsing = Parsing::Of(column, style, marks, idle);
  const std::vector<double> values = DistinctSorted(parsing.best.values);
  if (values.size() < (has_bounds ? kFewestWithBounds : kFewestWithMeasure)) return std::nullopt;
  if (!has_bounds) return parsing;
  // Values may be far apart, as 0.1, 10 and 20 are, so the gaps alone overstate the resolution.
  style.step = 1;
  for (const double value : values) {
    if (std::abs(value) > std::numeric_limits<double>::min())
      style.step = std::min(style.step, std::abs(value));
  }
  for (size_t k = 1; k < values.size(); ++k)
    style.step = std::min(style.step, values[k] - values[k - 1]);
  return Parsing::Of(column, style, marks, idle);
}

}  // namespace gpserve
