#include "server/rpc/redaction.h"

#include <algorithm>
#include <cmath>
#include <string>

namespace gpserve::server {
namespace {

// To a multiple of the largest power of ten that goes twice into `distance`.
double Coarsened(double value, double distance, double (*round)(double)) {
  const double exponent = std::floor(std::log10(distance / 2));
  const double power = std::pow(10, std::abs(exponent));
  // Only whole powers of ten are exact.
  const double coarse = exponent < 0 ? round(value * power) / power : round(value / power) * power;
  return std::isfinite(coarse) ? coarse + 0.0 : 0;
}

// Each end moves outwards by less than half its distance from the median, so it still suits a plot.
void CoarsenRange(v1::ColumnInfo& column) {
  const double median = column.median();
  double below = median - column.minimum();
  double above = column.maximum() - median;
  if (below == 0) below = above > 0 ? above : std::abs(median);
  if (above == 0) above = below;
  column.set_minimum(Coarsened(column.minimum(), below, std::floor));
  column.set_maximum(Coarsened(column.maximum(), above, std::ceil));
  column.set_median(std::max(
      column.minimum(),
      std::min(column.maximum(), Coarsened(median, std::min(below, above) / 2, std::round))));
}

}  // namespace

void Redact(v1::ModelInfo& model) {
  for (v1::ModelInfo& target : *model.mutable_targets()) Redact(target);
  for (v1::ColumnInfo& column : *model.mutable_columns()) {
    CoarsenRange(column);
    column.set_most_common(column.common().empty() ? "" : column.common(0));
    // That of an ignored column is a reason, which quotes nothing.
    if (column.kind() != v1::COLUMN_KIND_IGNORED) column.clear_note();
  }
  // Unless it was stated, it may be the median target.
  if (!model.stated_options().has_base_location()) model.mutable_options()->clear_base_location();
  if (const int warnings = model.warnings_size(); warnings > 0) {
    model.clear_warnings();
    model.add_warnings("the fit gave " + std::to_string(warnings) +
                       (warnings == 1 ? " warning" : " warnings") +
                       ", which may quote training rows; a write token can read them");
  }
}

}  // namespace gpserve::server
