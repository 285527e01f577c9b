// The replies about backtests, calibrations and late labels.

#include "server/rpc/replies.h"

namespace gpserve::server {
namespace {

void FillScores(const ForecastScores& scores, v1::ForecastScores& out) {
  if (scores.log_loss) out.set_log_loss(*scores.log_loss);
  if (scores.crps) out.set_crps(*scores.crps);
  if (scores.coverage) out.set_coverage(*scores.coverage);
}

void FillPart(const BacktestPart& part, v1::BacktestPart& out) {
  out.set_origin(part.origin);
  out.set_first_step(part.first_step);
  out.set_last_step(part.last_step);
  out.set_rows(part.rows);
  FillScores(part.model, *out.mutable_model());
  FillScores(part.naive, *out.mutable_naive());
  if (part.claimed_loss) out.set_claimed_loss(*part.claimed_loss);
}

}  // namespace

void ToProto(const BacktestResult& result, v1::BacktestResult& out) {
  FillPart(result.overall, *out.mutable_overall());
  for (const BacktestPart& part : result.origins) FillPart(part, *out.add_origins());
  for (const BacktestPart& part : result.horizons) FillPart(part, *out.add_horizons());
  if (result.season) out.set_season(*result.season);
  for (const std::string& column : result.group_columns) out.add_group_columns(column);
  for (const std::string& warning : result.warnings) out.add_warnings(warning);
}

void ToProto(const CalibrationSummary& summary, v1::CalibrationInfo& out) {
  out.set_rows(summary.rows);
  out.set_effective_rows(summary.effective_rows);
  out.set_changed(summary.changed);
  out.set_loss_before(summary.loss_before);
  out.set_loss_after(summary.loss_after);
  out.set_shift(summary.shift);
  out.set_slope(summary.slope);
  out.set_spread(summary.spread);
  out.set_note(summary.note);
}

void ToProto(const LateLabels::Finding& finding, v1::RecentScores& out) {
  out.set_rows(finding.rows);
  out.set_log_loss(finding.log_loss);
  out.set_claimed_loss(finding.claimed_loss);
  for (const auto& [level, observed] : finding.coverage) {
    v1::Coverage& added = *out.add_coverage();
    added.set_level(level);
    added.set_observed(observed);
  }
}

}  // namespace gpserve::server
