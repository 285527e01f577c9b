#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "CLI/CLI.hpp"
#include "client/commands/bench.h"
#include "client/commands/commands.h"
#include "client/plot/pictures.h"

namespace gpserve::client {

// What the flags of all commands fill in. Only one command runs.
struct Arguments {
  Common common;
  Question question;
  std::string path;
  v1::CompareRequest compare;
  EvaluateOptions evaluate;
  Search search;
  v1::ExplainRequest explain;
  v1::FitRequest fit;
  v1::UpdateRequest update;
  v1::CalibrateRequest calibrate;
  BacktestOptions backtest;
  v1::PredictProbaRequest predict;
  v1::ConditionalDensityRequest density;
  std::optional<std::string> total_by;
  v1::SuggestRequest suggest;
  v1::DeleteModelRequest deletion;
  v1::SetAliasRequest alias;
  PlotOptions plot;
  BenchOptions bench;
};

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     const std::vector<std::string>& examples, const std::function<void()>& run);
CLI::Option* AddModel(CLI::App& command, std::string& model,
                      const std::string& help = "The model: NAME, NAME@3 or NAME@prod");

// Reads part of a flag's value. A failure shows the flag's `form`.
double ToNumber(const std::string& text, std::string_view form);

// The commands that make a model, and those that ask one about rows.
void AddFits(CLI::App& app, Arguments& args);
void AddQuestions(CLI::App& app, Arguments& args);

}  // namespace gpserve::client
