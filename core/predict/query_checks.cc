#include "core/predict/query_checks.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/data/table.h"

namespace gpserve {
namespace {

absl::Status CheckBand(double band) {
  const bool in_range = band >= 0 && band < 1;  // which NaN is not
  return Enforce({{!in_range, "band must lie between 0 and 1, such as 0.9"}});
}

absl::Status CheckValues(const DensityQuery& query, size_t rows) {
  if (!query.y.empty() && query.y.size() != rows) {
    return absl::InvalidArgumentError(
        absl::StrFormat("y has %d values but the table has %d rows; give one for each row, or use "
                        "grid for values that the rows share",
                        query.y.size(), rows));
  }
  const auto wild = std::ranges::find_if(query.y, [](double y) { return std::isinf(y); });
  if (wild != query.y.end()) {
    return CellError("y", query.first_row + static_cast<size_t>(wild - query.y.begin()),
                     "the value is infinite; give a finite number, or leave it missing");
  }
  return Enforce({{!std::ranges::all_of(query.grid, [](double y) { return std::isfinite(y); }),
                   "every value of grid must be finite"},
                  {!std::ranges::all_of(query.quantiles, [](double p) { return p > 0 && p < 1; }),
                   "every quantile level must lie strictly between 0 and 1, such as 0.05"}});
}

}  // namespace

size_t RowsAskedAbout(const Table& table, size_t values_of_y) {
  if (table.rows() > 0 || !table.columns().empty()) return table.rows();
  return std::max<size_t>(values_of_y, 1);
}

DensityQuery DensityQuery::OrUsual() const {
  DensityQuery query = *this;
  if (!moments && quantiles.empty() && y.empty() && !y_from_table && grid.empty() &&
      grid_points == 0 && samples == 0 && !novelty && !latent && function_draws == 0 &&
      event.empty()) {
    query.moments = query.novelty = true;
    query.quantiles = {0.05, 0.5, 0.95};
  }
  return query;
}

size_t ValuesPerRow(const ClassQuery& query, size_t classes) {
  return classes * (query.band > 0 ? 4 : 2);
}

size_t ValuesPerRow(const DensityQuery& query) {
  const auto within = [](size_t count, size_t limit) { return count <= limit ? count : 0; };
  const size_t grid = within(std::max(query.grid.size(), query.grid_points), limits::kGridPoints);
  const size_t points = grid + (query.y.empty() && !query.y_from_table ? 0 : 1);
  return 3 + within(query.quantiles.size(), limits::kQuantiles) +
         within(query.samples, limits::kSamples) +
         within(query.function_draws, limits::kFunctionDraws) + (points * (query.band > 0 ? 6 : 4));
}

absl::Status CheckAnswerSize(size_t rows, size_t values_per_row) {
  if (rows * values_per_row <= limits::kAnswerValues) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "an answer of %d values is over the limit of %d; ask about fewer rows at a time",
      rows * values_per_row, limits::kAnswerValues));
}

absl::Status CheckQuery(const ClassQuery& query, size_t rows, size_t classes) {
  GPSERVE_RETURN_IF_ERROR(CheckBand(query.band));
  return CheckAnswerSize(rows, ValuesPerRow(query, classes));
}

absl::Status CheckQuery(const DensityQuery& query, size_t rows) {
  const size_t grid = std::max(query.grid.size(), query.grid_points);
  GPSERVE_RETURN_IF_ERROR(CheckLimit("grid points", grid, limits::kGridPoints));
  GPSERVE_RETURN_IF_ERROR(CheckLimit("quantiles", query.quantiles.size(), limits::kQuantiles));
  GPSERVE_RETURN_IF_ERROR(CheckLimit("samples for each row", query.samples, limits::kSamples));
  GPSERVE_RETURN_IF_ERROR(
      CheckLimit("function draws", query.function_draws, limits::kFunctionDraws));
  if (query.function_draws > 0) {
    GPSERVE_RETURN_IF_ERROR(CheckLimit("rows in a joint draw", rows, limits::kJointRows));
  }
  GPSERVE_RETURN_IF_ERROR(CheckBand(query.band));
  GPSERVE_RETURN_IF_ERROR(CheckValues(query, rows));
  const bool without_y = query.y.empty() && rows > 0;
  GPSERVE_RETURN_IF_ERROR(Enforce({
      {!query.grid.empty() && query.grid_points > 0, "give grid or grid_points, not both"},
      {query.grid_points == 1, "grid_points must be at least 2"},
      {query.anomaly && without_y, "anomaly needs an observed y for each row"},
      {query.band > 0 && grid == 0 && without_y,
       "band needs values to be a band at; give y, grid or grid_points"},
      {query.from_prior && query.function_draws == 0, "from_prior needs function_draws"},
  }));
  return CheckAnswerSize(rows, ValuesPerRow(query));
}

}  // namespace gpserve
