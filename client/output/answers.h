#pragma once

#include "client/output/sheet.h"
#include "gpserve/v1/gpserve.pb.h"

// The columns that `predict`, `density` and `explain` print. `kept` has a row for each row that was
// asked.
namespace gpserve::client {

Sheet Tabulate(const v1::ModelInfo& model, const v1::PredictProbaRequest& request,
               const v1::PredictProbaResponse& response, Sheet kept);

// A row for each row asked or, with a grid, for each point of each curve.
Sheet Tabulate(const v1::ModelInfo& model, const v1::ConditionalDensityRequest& request,
               const v1::ConditionalDensityResponse& response, Sheet kept);

Sheet Tabulate(const v1::ModelInfo& model, const v1::ExplainRequest& request,
               const v1::ExplainResponse& response, Sheet kept);

}  // namespace gpserve::client
