#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpserve/v1/gpserve.pb.h"

// Models, in words.
namespace gpserve::client {

// "NAME@3".
template <typename Model>
std::string Reference(const Model& model) {
  return model.name() + '@' + std::to_string(model.version());
}

// "2024-01-31 12:00:00Z".
std::string TimeText(const google::protobuf::Timestamp& time);

// The predictors that a model uses, most relevant first.
std::vector<const v1::ColumnInfo*> ByRelevance(const v1::ModelInfo& model);

bool IsDate(const v1::ModelInfo& model, const std::string& column);

// What a fit found, in a few lines, ending with the commands to run next.
std::string FitSummary(const v1::ModelInfo& model, std::string_view file,
                       const std::vector<size_t>& unnamed_columns);

// What Calibrate did to make this version.
std::string CalibrationSummary(const v1::ModelInfo& model);

// Everything about a model.
std::string Description(const v1::ModelInfo& model);
std::string DescriptionJson(const v1::ModelInfo& model);

}  // namespace gpserve::client
