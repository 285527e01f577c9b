#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/api/options.h"
#include "core/api/queries.h"
#include "core/api/summary.h"
#include "core/data/table.h"
#include "gpserve/v1/gpserve.pb.h"

// From messages to core's types. Decode has already checked the enumerators.
namespace gpserve::server {

// Moves the text out of `table`.
absl::StatusOr<Table> TakeTable(v1::Table& table);

FitOptions FromProto(const v1::FitOptions& options);
// Each column's name, kind and relevance.
std::vector<ColumnSummary> ColumnsOf(const v1::ModelInfo& model);
DensityQuery FromProto(const v1::ConditionalDensityRequest& request);
TotalQuery FromProto(const v1::TotalRequest& request);
ClassQuery FromProto(const v1::PredictProbaRequest& request);
ExplainQuery FromProto(const v1::ExplainRequest& request);
EvaluationQuery FromProto(const v1::EvaluateOptions& options);
// Without the pending rows.
SuggestQuery FromProto(const v1::SuggestRequest& request);

}  // namespace gpserve::server
