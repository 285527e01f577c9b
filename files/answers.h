#pragma once

#include "files/sheet.h"
#include "gpserve/v1/gpserve.pb.h"

// The columns that `predict`, `density` and `explain` print. `kept` has a row for each row that was
// asked. A request that flags bad rows gets a last column, `error`.
namespace gpserve::files {

Sheet Tabulate(const v1::ModelInfo& model, const v1::PredictProbaRequest& request,
               const v1::PredictProbaResponse& response, Sheet kept);

// A row for each row asked or, with a grid, for each point of each curve.
Sheet Tabulate(const v1::ModelInfo& model, const v1::ConditionalDensityRequest& request,
               const v1::ConditionalDensityResponse& response, Sheet kept);

Sheet Tabulate(const v1::ModelInfo& model, const v1::ExplainRequest& request,
               const v1::ExplainResponse& response, Sheet kept);

// A row for each total.
Sheet Tabulate(const v1::ModelInfo& model, const v1::TotalRequest& request,
               const v1::TotalResponse& response);

// The note on a column in which some rows had categories that are new to the model.
std::string NoteOnUnseen(const std::string& column, size_t rows);

// Adds what the sheet of a density always has, unless it is of curves.
void AskForDefaults(v1::ConditionalDensityRequest& request);

}  // namespace gpserve::files
