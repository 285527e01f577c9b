#pragma once

#include <string>
#include <vector>

#include "client/file.h"
#include "client/input/source.h"
#include "client/output/sheet.h"
#include "client/rpc/connection.h"
#include "files/plans.h"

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

struct EvaluateOptions {
  v1::EvaluateOptions asked;
  bool calibration = false;  // print that table instead of the scores
  bool confusion = false;
  bool monitor = false;
};

struct BacktestOptions {
  v1::BacktestRequest asked;  // but for what it shares with a fit
  bool plot = false;
  std::string picture;  // a file
};

// What to choose from, if not from the question's rows.
struct Search {
  std::vector<std::string> ranges;  // as typed
  std::string pending;              // a file
};

void Fit(const Common& common, const Source& source, v1::FitRequest fit);
void Update(const Common& common, const Source& source, const v1::UpdateRequest& update);
void Calibrate(const Common& common, const Question& question, v1::CalibrateRequest asked);
void Backtest(const Common& common, const Source& source, v1::FitRequest fit,
              const BacktestOptions& options);

void Predict(const Common& common, const Question& question, const v1::PredictProbaRequest& asked);
void Density(const Common& common, const Question& question, v1::ConditionalDensityRequest asked);
// Of what is asked, it takes the quantiles, the samples, the seed and what is given.
void Total(const Common& common, const Question& question, const std::string& by,
           const v1::ConditionalDensityRequest& asked);
void Explain(const Common& common, const Question& question, const v1::ExplainRequest& asked);
void Suggest(const Common& common, const Question& question, const Search& search,
             v1::SuggestRequest asked);

void Evaluate(const Common& common, const Question& question, const EvaluateOptions& options);
void Report(const Common& common, const Question& question, const std::string& path);
// These two print their findings, and then fail if those are bad.
void Compare(const Common& common, const Question& question, v1::CompareRequest asked);
void Drift(const Common& common, const Question& question);

void List(const Common& common);
void ListVersions(const Common& common, const std::string& name);
void Describe(const Common& common, const std::string& model);
void Delete(const Common& common, const v1::DeleteModelRequest& request);
void Alias(const Common& common, const v1::SetAliasRequest& request);
void Export(const Common& common, const std::string& model, const std::string& path);
void Import(const Common& common, const std::string& name, const std::string& path);
void Health(const Common& common);

}  // namespace gpserve::client
