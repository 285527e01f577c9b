#pragma once

#include <string>
#include <vector>

#include "files/batch_reader.h"

// What a model says about how to read a file for it.
namespace gpserve::files {

// `packings` has one for each column of the header.
std::vector<ColumnPlan> NamedColumns(const RowReader& reader, const std::vector<Packing>& packings);

// What is stated, or else what the model that the fit is like was told.
v1::BadRows BadRowsOfFit(const v1::FitOptions& stated, const v1::ModelInfo& like);

// Every column that has a name. It gives the names in `stated` the spelling of the header. `like`
// is the model whose options stand where none is stated, and may be empty.
BatchReader BatchesForFit(RowReader& reader, const std::string& target, v1::FitOptions& stated,
                          const v1::ModelInfo& like, v1::Notation notation);
BatchReader BatchesForUpdate(RowReader& reader, const v1::ModelInfo& model,
                             const v1::Notation& notation);

// Whether its cells are categories or free text, and so must go as they were written.
bool HoldsWords(const v1::ColumnInfo& column);

// Whether the options state that this column names the groups, alone or with others.
bool NamesGroups(const v1::FitOptions& options, const std::string& column);

// How to read the predictors that a model uses, as the types that it learned. The rows may lack a
// column of groups, and are then all of new ones.
std::vector<ColumnPlan> PredictorPlans(const v1::ModelInfo& model, const RowReader& rows);
ColumnPlan TargetPlan(const v1::ModelInfo& model);

void AllowCategories(const v1::ModelInfo& model, RowReader& rows);

// The names that the header of a file for this model may have.
std::vector<std::string> ColumnNames(const v1::ModelInfo& model);

}  // namespace gpserve::files
