#pragma once

#include <string>
#include <vector>

#include "files/batch_reader.h"

// What a model says about how to read a file for it.
namespace gpserve::files {

// The description of each of a model's targets, which for one target is its own.
std::vector<const v1::ModelInfo*> TargetsOf(const v1::ModelInfo& model);
// Those that a request names in either of its fields.
std::vector<std::string> TargetsOf(const v1::FitRequest& request);
// Those, or else the targets of the model that it is like.
std::vector<std::string> TargetsOf(const v1::FitRequest& request, const v1::ModelInfo& like);

bool IsGiven(const std::string& target,
             const google::protobuf::RepeatedPtrField<std::string>& given);
// Whether the rows have any target that is not given.
bool HasObservedTarget(const v1::ConditionalDensityRequest& request, const v1::ModelInfo& model,
                       const RowReader& rows);

// `packings` has one for each column of the header.
std::vector<ColumnPlan> NamedColumns(const RowReader& reader, const std::vector<Packing>& packings);

// What is stated, or else what the model that the fit is like was told.
v1::BadRows BadRowsOfFit(const v1::FitOptions& stated, const v1::ModelInfo& like);

// Every column that has a name. It gives the names in `stated` the spelling of the header. `like`
// is the model whose options stand where none is stated, and may be empty.
BatchReader BatchesForFit(RowReader& reader, const std::vector<std::string>& targets,
                          v1::FitOptions& stated, const v1::ModelInfo& like, v1::Notation notation);
BatchReader BatchesForUpdate(RowReader& reader, const v1::ModelInfo& model,
                             const v1::Notation& notation);

// Whether its cells are categories or free text, and so must go as they were written.
bool HoldsWords(const v1::ColumnInfo& column);

// Whether the options state that this column names the groups, alone or with others.
bool NamesGroups(const v1::FitOptions& options, const std::string& column);

// How to read the predictors that a model uses, as the types that it learned. The rows may lack a
// column of groups, and are then all of new ones.
std::vector<ColumnPlan> PredictorPlans(const v1::ModelInfo& model, const RowReader& rows);
// Of several targets, the rows may lack some.
std::vector<ColumnPlan> TargetPlans(const v1::ModelInfo& model, const RowReader& rows);

void AllowCategories(const v1::ModelInfo& model, RowReader& rows);

// The names that the header of a file for this model may have.
std::vector<std::string> ColumnNames(const v1::ModelInfo& model);

}  // namespace gpserve::files
