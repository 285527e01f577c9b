// The commands whose exit status a pipeline can act on.

#include <algorithm>
#include <array>
#include <iterator>

#include "client/commands/inquiry.h"
#include "client/output/description.h"
#include "client/output/json.h"

namespace gpserve::client {
namespace {

Sheet DifferenceSheet(const v1::CompareResponse& result) {
  using Result = v1::CompareResponse;
  const std::array row = {result};
  Sheet sheet;
  sheet.Add("first", row, [](const Result& r) { return Reference(r.first()); });
  sheet.Add("second", row, [](const Result& r) { return Reference(r.second()); });
  sheet.Add("rows", row, &Result::rows);
  sheet.Add("first_loss", row, &Result::first_loss);
  sheet.Add("second_loss", row, &Result::second_loss);
  sheet.Add("difference", row, &Result::difference);
  sheet.Add("low", row, &Result::low);
  sheet.Add("high", row, &Result::high);
  if (!result.has_crps()) return sheet;
  const std::array crps = {result.crps()};
  sheet.Add("first_crps", crps, &v1::ScoreDifference::first);
  sheet.Add("second_crps", crps, &v1::ScoreDifference::second);
  sheet.Add("crps_low", crps, &v1::ScoreDifference::low);
  sheet.Add("crps_high", crps, &v1::ScoreDifference::high);
  return sheet;
}

Sheet ShiftSheet(const v1::DriftResponse& result) {
  std::vector<v1::Shift> shifts(result.columns().begin(), result.columns().end());
  shifts.emplace_back(result.predictions()).set_column("(predictions)");
  Sheet sheet;
  sheet.Add("column", shifts, [](const v1::Shift& shift) { return shift.column(); });
  sheet.Add("drifted", shifts, &v1::Shift::drifted);
  sheet.Add("impact", shifts, &v1::Shift::impact);
  sheet.Add("distance", shifts, &v1::Shift::distance);
  sheet.Add("p_value", shifts, &v1::Shift::p_value);
  return sheet;
}

}  // namespace

void Compare(const Common& common, const Question& question, v1::CompareRequest asked) {
  Inquiry inquiry(common.endpoint, question);
  const v1::ModelInfo rival = inquiry.connection().GetModel(asked.second());
  std::vector<ColumnPlan> plans = inquiry.PlansWithCounts(inquiry.model(), /*with_target=*/true);
  std::ranges::copy(inquiry.PlansWithCounts(rival, /*with_target=*/false),
                    std::back_inserter(plans));
  // Where one model has numbers and the other categories, each can make its own of the text.
  std::ranges::stable_partition(
      plans, [](const ColumnPlan& plan) { return plan.packing == Packing::kText; });
  asked.set_first(Reference(inquiry.model()));
  asked.set_second(Reference(rival));
  const v1::CompareResponse result = inquiry.Upload(asked, plans);
  common.json() ? Print(ToJson(result)) : DifferenceSheet(result).Print(common.format);
  if (!result.second_is_worse()) return;
  const bool in_loss = result.low() > 0 && asked.score() != v1::SCORE_CRPS;
  throw Failure("{} is clearly worse than {} in {}", asked.second(), asked.first(),
                in_loss ? "log loss" : "CRPS");
}

void Drift(const Common& common, const Question& question) {
  Inquiry inquiry(common.endpoint, question);
  v1::DriftRequest asked;
  asked.set_model(Reference(inquiry.model()));
  const v1::DriftResponse result =
      inquiry.Upload(asked, inquiry.PlansWithCounts(inquiry.model(), /*with_target=*/false));
  common.json() ? Print(ToJson(result)) : ShiftSheet(result).Print(common.format);
  if (result.drifted())
    throw Failure("the rows have drifted from those that {} learned from", asked.model());
}

}  // namespace gpserve::client
