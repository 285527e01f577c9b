#include "client/cli/arguments.h"
#include "client/cli/binder.h"
#include "client/cli/source_flags.h"
#include "client/messages.h"

namespace gpserve::client {
namespace {

constexpr const char* kFileHelp = "A CSV or .xlsx file, or - for standard input";
constexpr const char* kRequestIdHelp = "Makes a retry safe: the same id gives the same version";

void ParsePeriod(const std::string& text, v1::FitOptions& options) {
  const size_t equals = text.rfind('=');
  v1::Cycle cycle;
  cycle.set_column(text.substr(0, equals));
  cycle.set_period(ToNumber(text.substr(equals + 1), "--periodic COLUMN=PERIOD"));
  if (!options.mutable_periodic()->insert({cycle.column(), cycle.period()}).second)
    *options.add_cycles() = cycle;
}

void ParseDirection(const std::string& text, v1::FitOptions& options) {
  const size_t equals = text.rfind('=');
  const std::string word = equals == std::string::npos ? "" : text.substr(equals + 1);
  if (word != "up" && word != "down")
    throw CLI::ValidationError("--monotone", Quoted(text) + " is not COLUMN=up or COLUMN=down");
  const v1::Direction direction = word == "up" ? v1::DIRECTION_UP : v1::DIRECTION_DOWN;
  const std::string column = text.substr(0, equals);
  if (options.mutable_monotone()->insert({column, direction}).first->second != direction)
    throw CLI::ValidationError("--monotone", Quoted(column) + " cannot be both up and down");
}

void RequireTarget(v1::FitRequest& fit) {
  if (fit.targets().empty() && fit.like().empty()) throw CLI::RequiredError("--target");
  // A server that predates `targets` still knows `target`.
  if (fit.targets_size() != 1) return;
  fit.set_target(fit.targets(0));
  fit.clear_targets();
}

void AddFitFlags(CLI::App& command, Arguments& args) {
  AddRows(command, args.question.source, kFileHelp)->required()->expected(1);
  const Binder request(command, args.fit);
  request("--target", "The column to predict. A fit takes up to eight, for a joint model",
          "targets")
      ->type_name("COLUMN");
  request("--like", "Take the target and the options of this model")->type_name("NAME");

  v1::FitOptions& options = *args.fit.mutable_options();
  const Binder data(command, options, "The data");
  data("--task", "Default: classify for words or two values, else density");
  data("--ignore", "Columns that are not predictors")->type_name("COLUMNS");
  data("--categorical", "Columns of categories that look like numbers or ids")
      ->type_name("COLUMNS");
  data("--text", "Columns of free text. Default: they are found")->type_name("COLUMNS");
  command.add_option("--periodic")
      ->description("A cycle of a column, such as hour=24 or date=7; may be repeated")
      ->type_name("COLUMN=PERIOD")
      ->group("The data")
      ->take_all()
      ->check(Utf8())
      ->each([&](const std::string& text) { ParsePeriod(text, options); });
  data("--time", "A column of times: the model is for later rows")->type_name("COLUMN");
  data("--group", "A column that says which rows belong together; repeat it if several do",
       "groups")
      ->type_name("COLUMN");
  data("--exposure", "A column to which the target's mean is proportional")->type_name("COLUMN");
  data("--censored", "A column that is 1 or true where the true target is higher")
      ->type_name("COLUMN");
  data("--weight", "A column of relative weights: how much each row matters")->type_name("COLUMN");
  data("--count", "A column of how many observations each row stands for")->type_name("COLUMN");
  data("--lower-bound", "The target is never below this");
  data("--upper-bound", "The target is never above this");
  command.add_option("--monotone")
      ->description("Effects that may go only one way, such as income=down,debt=up")
      ->type_name("COLUMN=up|down")
      ->group("The data")
      ->take_all()
      ->delimiter(',')
      ->check(Utf8())
      ->each([&](const std::string& text) { ParseDirection(text, options); });
  data("--monotone-label", "The class that --monotone is about. Default: the second of two")
      ->type_name("LABEL");

  const Binder effort(command, options, "Effort");
  effort("--effort", "Trade CPU time for accuracy");
  effort("--time-budget", "The best model that this many seconds allow", "time_budget_seconds");
  effort("--anchors", "The number of anchors (inducing points); more are slower and more exact");
  effort("--seed", "Seeds every random choice");

  const Binder method(command, options, "The method (all automatic by default)");
  method("--trees", "Whether boosted trees help the GP");
  method("--kernel", "How smooth the latent function is");
  method("--length-scale", "Fix every length scale, in standardised units");
  method("--amplitude", "Fix the prior standard deviation of the latent function");
  method("--hyper", "How uncertainty about the hyperparameters is treated");
  method("--inference", "How the posterior is approximated");
  method("--inputs", "How numeric predictors are transformed");
  method("--link", "A classifier's link");
  method("--family", "A density's family");
  method("--form", "A logistic GP's form");
  method("--base", "The base density that the GP reshapes");
  method("--base-location", "The location of the base, in the target's units");
  method("--base-scale", "The scale of the base, in the target's units");
  method("--tails", "What a density without predictors may do beyond the data");
  method("--mean", "A regression's prior mean");
}

void AddFit(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "fit", "Fit a model to a file, as the latest version of a name",
      {"crash mcycle.csv --target accel", "digits digits.csv --target digit --task classify",
       "rides bikes.csv --target count --periodic hour=24 --ignore id,note",
       "claims policies.csv --target claims --exposure years",
       "sales days.csv --target sold --time date", "sales more_days.csv --like sales@prod"},
      [&] {
        RequireTarget(args.fit);
        Fit(args.common, args.question.source, args.fit);
      });
  AddModel(command, *args.fit.mutable_name(), "The name to store the model under");
  AddFitFlags(command, args);
  AddBadRows(command, args.question.source, v1::BAD_ROWS_SKIP, "leave them out, and count them");
  Binder(command, args.fit)("--request-id", kRequestIdHelp)->type_name("ID");
  Binder(command, *args.fit.mutable_options())("--updatable",
                                               "Keep the table in the model, for `gpserve update`");
}

void AddUpdate(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "update", "Make a new version from an updatable one and some new rows",
      {"sales last_week.csv"}, [&] { Update(args.common, args.question.source, args.update); });
  AddModel(command, *args.update.mutable_model());
  AddRows(command, args.question.source, kFileHelp)->required()->expected(1);
  Binder(command, args.update)("--request-id", kRequestIdHelp)->type_name("ID");
}

void AddCalibrate(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "calibrate", "Make a new version whose level and spread suit some recent rows",
      {"sales last_week.csv"}, [&] { Calibrate(args.common, args.question, args.calibrate); });
  AddModel(command, args.question.model);
  AddRows(command, args.question.source, kFileHelp)->required()->expected(1);
  Binder(command, args.calibrate)("--request-id", kRequestIdHelp)->type_name("ID");
}

void AddBacktest(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "backtest", "Fit at several times, and score each fit on the rows that follow",
      {"airline.csv --target passengers --time month",
       "days.csv --target sold --time date --group shop --horizon 14 -o backtest.png"},
      [&] {
        RequireTarget(args.fit);
        Backtest(args.common, args.question.source, args.fit, args.backtest);
      });
  const Binder flag(command, args.backtest.asked);
  flag("--origins", "The number of fits. Default: 4");
  flag("--horizon", "Time steps to forecast after each fit. Default: the last 40% in all");
  flag("--season", "The naive forecast's period, in days for dates, or 0. Default: the best");
  CLI::Option* file =
      command.add_option("-o,--output", args.backtest.picture, "Draw it to a .png or .svg file")
          ->type_name("FILE");
  command.add_flag("--plot", args.backtest.plot, "Draw it in the terminal")->excludes(file);
  AddFitFlags(command, args);
}

}  // namespace

void AddFits(CLI::App& app, Arguments& args) {
  AddFit(app, args);
  AddUpdate(app, args);
  AddCalibrate(app, args);
  AddBacktest(app, args);
}

}  // namespace gpserve::client
