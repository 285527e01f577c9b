#pragma once

#include "core/api/queries.h"
#include "core/api/summary.h"
#include "core/fit/backtest.h"
#include "gpserve/v1/gpserve.pb.h"
#include "server/store/names.h"
#include "server/watch/late_labels.h"

// From core's types to messages, which are filled in place because they live on an arena.
namespace gpserve::server {

void ToProto(const VersionId& id, v1::ModelVersion& out);
void ToProto(const std::vector<Column>& columns, v1::Table& out);
void ToProto(const FitSummary& summary, v1::ModelInfo& out);
void ToProto(const ClassAnswer& answer, v1::PredictProbaResponse& out);
void ToProto(const DensityAnswer& answer, v1::ConditionalDensityResponse& out);
void ToProto(const TotalAnswer& answer, v1::TotalResponse& out);
void ToProto(const Evaluation& evaluation, v1::EvaluateResponse& out);
// `score` is the one that decides.
void ToProto(const Difference& difference, v1::Score score, v1::CompareResponse& out);
void ToProto(const DriftReport& report, v1::DriftResponse& out);
// It has an effect for each of the model's columns, in their order, unless it has reasons.
void ToProto(const Explanation& explanation, const v1::ModelInfo& model, v1::ExplainResponse& out);
void ToProto(const SuggestAnswer& answer, v1::SuggestResponse& out);
void ToProto(const BacktestResult& result, v1::BacktestResult& out);
void ToProto(const CalibrationSummary& summary, v1::CalibrationInfo& out);
void ToProto(const LateLabels::Finding& finding, v1::RecentScores& out);

}  // namespace gpserve::server
