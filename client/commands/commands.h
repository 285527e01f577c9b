#pragma once

#include <string>
#include <vector>

#include "client/input/batch_reader.h"
#include "client/output/sheet.h"
#include "client/rpc/connection.h"

// One function for each command. Flags are parsed straight into the API's requests.
namespace gpserve::client {

// What every command is told.
struct Common {
  Endpoint endpoint;
  Format format = DefaultFormat();

  bool json() const { return format == Format::kJson; }
};

// Rows to ask a model about.
struct Question {
  std::string model;
  Source source;
  std::vector<std::string> keep;  // columns to copy to the output
};

void Fit(const Common& common, const Source& source, v1::FitRequest fit);

void Predict(const Common& common, const Question& question, const v1::PredictProbaRequest& asked);
void Density(const Common& common, const Question& question, v1::ConditionalDensityRequest asked);
void Evaluate(const Common& common, const Question& question, bool calibration);
void Suggest(const Common& common, const Question& question, v1::SuggestRequest asked);

void List(const Common& common);
void Describe(const Common& common, const std::string& model);
void Delete(const Common& common, const v1::DeleteModelRequest& request);
void Alias(const Common& common, const v1::SetAliasRequest& request);
void Export(const Common& common, const std::string& model, const std::string& path);
void Import(const Common& common, const std::string& name, const std::string& path);
void Health(const Common& common);

}  // namespace gpserve::client
