// The command line of gpserve: its commands, their flags and their help.

#include <cmath>
#include <exception>
#include <functional>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "client/cli/bench_flags.h"
#include "client/cli/binder.h"
#include "client/cli/endpoint_flags.h"
#include "client/cli/source_flags.h"
#include "client/commands/bench.h"
#include "client/commands/commands.h"
#include "client/evenly_spaced.h"
#include "client/plot/pictures.h"

namespace gpserve::client {
namespace {

constexpr size_t kMostGridPoints = 1'000'000;
constexpr const char* kFileHelp = "A CSV or .xlsx file, or - for standard input";
constexpr const char* kRequestIdHelp = "Makes a retry safe: the same id gives the same version";
constexpr const char* kModelHelp = "The model: NAME, NAME@3 or NAME@prod";

// What the flags of all commands fill in. Only one command runs.
struct Arguments {
  Common common;
  Question question;
  std::string path;
  std::string other_model;
  EvaluateOptions evaluate;
  Search search;
  v1::ExplainRequest explain;
  v1::FitRequest fit;
  v1::UpdateRequest update;
  v1::PredictProbaRequest predict;
  v1::ConditionalDensityRequest density;
  v1::SuggestRequest suggest;
  v1::DeleteModelRequest deletion;
  v1::SetAliasRequest alias;
  PlotOptions plot;
  BenchOptions bench;
};

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     const std::vector<std::string>& examples, const std::function<void()>& run) {
  std::string footer = "Examples:";
  for (const std::string& example : examples)
    footer += fmt::format("\n  gpserve {} {}", name, example);
  footer += "\n\n`gpserve --help` has --json and the flags that reach a server.";
  return *app.add_subcommand(name, summary)->footer(footer)->callback(run)->group("Commands");
}

CLI::Option* AddModel(CLI::App& command, std::string& model, const std::string& help = kModelHelp) {
  return command.add_option("NAME", model, help)->type_name("")->check(Utf8())->required();
}

void AddQuestion(CLI::App& command, Question& question) {
  AddModel(command, question.model);
  AddRows(command, question.source);
  command.add_option("--keep", question.keep, "Copy these columns to the output")
      ->type_name("COLUMNS")
      ->allow_extra_args(false);
}

double ToNumber(const std::string& text, std::string_view form) {
  double value = 0;
  if (!absl::SimpleAtod(text, &value))
    throw Failure("{} is not a number; give {}", Quoted(text), form);
  return value;
}

void ParsePeriod(const std::string& text, v1::FitOptions& options) {
  const size_t equals = text.rfind('=');
  v1::Cycle cycle;
  cycle.set_column(text.substr(0, equals));
  cycle.set_period(ToNumber(text.substr(equals + 1), "--periodic COLUMN=PERIOD"));
  if (!options.mutable_periodic()->insert({cycle.column(), cycle.period()}).second)
    *options.add_cycles() = cycle;
}

void ParseGrid(const std::string& text, v1::ConditionalDensityRequest& request) {
  constexpr std::string_view kForms = "--grid COUNT, FROM:TO:COUNT or Y,Y,...";
  std::vector<double> numbers;
  for (const auto part : absl::StrSplit(text, absl::ByAnyChar(":,"))) {
    numbers.push_back(ToNumber(std::string(part), kForms));
  }
  if (text.find(',') == std::string::npos) {
    const double count = numbers.back();
    if ((numbers.size() != 1 && numbers.size() != 3) || count != std::floor(count) || count < 2 ||
        count > kMostGridPoints) {
      throw Failure("{} is not a grid; give {}", Quoted(text), kForms);
    }
    if (numbers.size() == 1) return request.set_grid_points(static_cast<uint32_t>(count));
    numbers = EvenlySpaced(numbers[0], numbers[1], static_cast<size_t>(count));
  }
  request.mutable_grid()->Assign(numbers.begin(), numbers.end());
}

void AddFit(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "fit", "Fit a model to a file, as the latest version of a name",
      {"crash mcycle.csv --target accel", "digits digits.csv --target digit --task classify",
       "rides bikes.csv --target count --periodic hour=24 --ignore id,note",
       "claims policies.csv --target claims --exposure years",
       "sales days.csv --target sold --time date", "sales more_days.csv --like sales@prod"},
      [&] {
        if (args.fit.target().empty() && args.fit.like().empty())
          throw CLI::RequiredError("--target");
        Fit(args.common, args.question.source, args.fit);
      });
  AddModel(command, *args.fit.mutable_name(), "The name to store the model under");
  AddRows(command, args.question.source, kFileHelp)->required()->expected(1);
  const Binder request(command, args.fit);
  request("--target", "The column to predict")->type_name("COLUMN");
  request("--like", "Take the target and the options of this model")->type_name("NAME");
  request("--request-id", kRequestIdHelp)->type_name("ID");
  Binder(command, *args.fit.mutable_options())("--updatable",
                                               "Keep the table in the model, for `gpserve update`");

  v1::FitOptions& options = *args.fit.mutable_options();
  const Binder data(command, options, "The data");
  data("--task", "Default: classify for words or two values, else density");
  data("--ignore", "Columns that are not predictors")->type_name("COLUMNS");
  data("--categorical", "Columns of categories that look like numbers or ids")
      ->type_name("COLUMNS");
  command.add_option("--periodic")
      ->description("A cycle of a column, such as hour=24 or date=7; may be repeated")
      ->type_name("COLUMN=PERIOD")
      ->group("The data")
      ->take_all()
      ->check(Utf8())
      ->each([&](const std::string& text) { ParsePeriod(text, options); });
  data("--time", "A column of times: the model is for later rows")->type_name("COLUMN");
  data("--group", "A column that says which rows belong together")->type_name("COLUMN");
  data("--exposure", "A column to which the target's mean is proportional")->type_name("COLUMN");
  data("--censored", "A column that is 1 or true where the true target is higher")
      ->type_name("COLUMN");
  data("--weight", "A column of relative weights: how much each row matters")->type_name("COLUMN");
  data("--count", "A column of how many observations each row stands for")->type_name("COLUMN");
  data("--lower-bound", "The target is never below this");
  data("--upper-bound", "The target is never above this");

  const Binder effort(command, options, "Effort");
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
  method("--tails", "What a plain density may do beyond the data");
  method("--mean", "A regression's prior mean");
}

void AddUpdate(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "update", "Make a new version from an updatable one and some new rows",
      {"sales last_week.csv"}, [&] { Update(args.common, args.question.source, args.update); });
  AddModel(command, *args.update.mutable_model());
  AddRows(command, args.question.source, kFileHelp)->required()->expected(1);
  Binder(command, args.update)("--request-id", kRequestIdHelp)->type_name("ID");
}

void AddThreshold(const Binder& flag) {
  flag("--threshold", "Give the label to rows whose probability of it is at least this");
  flag("--label", "The class that counts as positive. Default: the second of two", "positive")
      ->type_name("CLASS");
}

void AddPredict(CLI::App& app, Arguments& args) {
  CLI::App& command =
      AddCommand(app, "predict", "Give each row's class probabilities",
                 {"digits digits.csv --keep digit", "spam length=120 links=3 --band 0.9"},
                 [&] { Predict(args.common, args.question, args.predict); });
  AddQuestion(command, args.question);
  const Binder flag(command, args.predict);
  flag("--band", "Add credible intervals of this mass, such as 0.9");
  AddThreshold(flag);
}

void AddExplain(CLI::App& app, Arguments& args) {
  CLI::App& command =
      AddCommand(app, "explain", "Share each row's answer out among its columns",
                 {"spam length=120 links=3", "rides bikes.csv --quantile 0.95 --keep id"},
                 [&] { Explain(args.common, args.question, args.explain); });
  AddQuestion(command, args.question);
  const Binder flag(command, args.explain);
  flag("--label", "Explain this class's probability. Default: the likeliest's")->type_name("CLASS");
  flag("--quantile", "Explain the quantile at this level. Default: the mean");
  flag("--spread", "Explain the standard deviation");
}

void AddDensity(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "density", "Describe each row's distribution of a numeric target",
      {"crash times=20", "crash mcycle.csv --keep times --quantiles 0.025,0.975 --anomaly",
       "galaxies --grid 5000:40000:200 --band 0.9"},
      [&] { Density(args.common, args.question, args.density); });
  AddQuestion(command, args.question);
  v1::ConditionalDensityRequest& request = args.density;
  const Binder flag(command, request);
  CLI::Option* quantiles = command.add_option("--quantiles")
                               ->description("Default: 0.05,0.5,0.95")
                               ->type_name("LEVELS")
                               ->take_all()
                               ->delimiter(',')
                               ->each([&](const std::string& level) {
                                 request.add_quantiles(ToNumber(level, "--quantiles 0.1,0.5,0.9"));
                               });
  flag("--band", "Add a credible band of the density with this mass, such as 0.9");
  CLI::Option* anomaly = flag("--anomaly", "Add the probability of a target of lower density");
  CLI::Option* samples = flag("--samples", "Add this many samples of the target");
  flag("--seed", "Seeds the samples and the draws");

  const Binder regression(command, request, "For a regression");
  CLI::Option* latent =
      regression("--latent", "Add the mean and sd of the function, without noise");
  CLI::Option* draws = regression("--draws", "Add joint draws of the function", "function_draws");
  regression("--prior", "Take the draws from the prior", "from_prior")->needs(draws);

  command
      .add_option_function<std::string>(
          "--grid", [&](const std::string& text) { ParseGrid(text, request); },
          "Print curves instead, with one line for each point")
      ->type_name("COUNT|FROM:TO:COUNT|Y,Y,...")
      ->excludes(quantiles, anomaly, samples, latent, draws);
}

void AddEvaluate(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(app, "evaluate", "Score a model on rows whose target is known",
                                 {"crash held_out.csv", "digits held_out.csv --calibration",
                                  "spam held_out.csv --threshold 0.2 --by sender"},
                                 [&] { Evaluate(args.common, args.question, args.evaluate); });
  AddModel(command, args.question.model);
  AddRows(command, args.question.source)->required();
  const Binder flag(command, args.evaluate.asked);
  AddThreshold(flag);
  CLI::Option* by = flag("--by", "Score the rows of each of its values apart")->type_name("COLUMN");
  CLI::Option* calibration = command
                                 .add_flag("--calibration", args.evaluate.calibration,
                                           "Print a classifier's calibration bins")
                                 ->excludes(by);
  command.add_flag("--confusion", args.evaluate.confusion, "Print a classifier's confusion matrix")
      ->excludes(by, calibration);
}

void AddGates(CLI::App& app, Arguments& args) {
  CLI::App& compare =
      AddCommand(app, "compare",
                 "Score two models on the same rows; exit with 1 if the second is clearly worse",
                 {"crash@prod crash@3 held_out.csv && gpserve alias crash@3 prod"},
                 [&] { Compare(args.common, args.question, args.other_model); });
  AddModel(compare, args.question.model);
  compare.add_option("OTHER", args.other_model, "The model on trial")
      ->type_name("")
      ->check(Utf8())
      ->required();
  AddRows(compare, args.question.source)->required();

  CLI::App& drift = AddCommand(
      app, "drift", "Compare rows with the training table; exit with 1 if they have drifted",
      {"spam last_week.csv"}, [&] { Drift(args.common, args.question); });
  AddModel(drift, args.question.model);
  AddRows(drift, args.question.source)->required();
}

void AddReport(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "report", "Write a web page about a model, and how it does on some rows",
      {"spam held_out.csv -o report.html"}, [&] { Report(args.common, args.question, args.path); });
  AddModel(command, args.question.model);
  AddRows(command, args.question.source, "Rows to score, and to check for drift");
  command.add_option("-o,--output", args.path, "The page, or - for a pipe")
      ->type_name("FILE")
      ->required();
}

void AddSuggest(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "suggest", "Choose what to try next, among rows or within ranges",
      {"spam unlabelled.csv --count 10", "yield recipes.csv --goal maximize --keep recipe",
       "yield --goal maximize --range temp=40:120 --range dose=0.1:50:log --range salt=none,fine"},
      [&] { Suggest(args.common, args.question, args.search, args.suggest); });
  AddQuestion(command, args.question);
  command
      .add_option(
          "--range", args.search.ranges,
          "Instead of a file, one for each predictor: LOW:HIGH[:log][:whole], a value, or A,B,C")
      ->type_name("COLUMN=RANGE")
      ->allow_extra_args(false)
      ->check(Utf8())
      ->excludes("FILE", "--keep");
  command
      .add_option("--pending", args.search.pending,
                  "A CSV file of runs whose results are yet to come")
      ->type_name("FILE");
  const Binder flag(command, args.suggest);
  flag("--goal", "What the experiments are for. Default: learn");
  flag("--rule", "How to maximise or minimise. Default: ei");
  flag("--count", "How many rows to choose. Default: 1");
  flag("--label", "The class whose probability a classifier seeks")->type_name("CLASS");
  flag("--seed", "Seeds Thompson sampling");
}

void AddPlot(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "plot", "Draw a model, in the terminal or to a PNG or SVG file",
      {"crash mcycle.csv -o crash.png", "crash times=20",
       "penguins penguins.csv --x bill_length_mm --y bill_depth_mm -o map.svg",
       "digits held_out.csv --kind calibration", "sales days.csv --range 2024-01-01:2025-06-30"},
      [&] { Plot(args.common, args.question, args.plot); });
  AddModel(command, args.question.model);
  AddRows(command, args.question.source,
          "Rows to lay over the picture, and COLUMN=VALUE to hold a predictor");
  PlotOptions& plot = args.plot;
  command.add_option("-o,--output", plot.output, "A .png or .svg file")->type_name("FILE");
  command.add_option("--kind", plot.kind, "Default: what suits the model and the axes")
      ->type_name("density|survival|fan|heat|map|curves|calibration");
  command.add_option("--x", plot.x, "The predictor to vary. Default: the most relevant")
      ->type_name("COLUMN");
  command.add_option("--y", plot.y, "A map's second predictor")->type_name("COLUMN");
  command.add_option("--range", plot.range, "What the x axis spans. Default: the data")
      ->type_name("FROM:TO");
  command.add_option("--label", plot.label, "Show only this class's probability")
      ->type_name("CLASS");
  command.add_option("--band", plot.band, "The credible band's mass, or 0. Default: 0.9")
      ->type_name("X");
}

void AddBench(CLI::App& app, Arguments& args) {
  CLI::App& command =
      AddCommand(app, "bench", "Measure a server's latency and throughput with real rows",
                 {"crash mcycle.csv --rate 2000 --max-p99 5ms",
                  "digits digits.csv --batch 1000 --json", "--rpc health --concurrency 1"},
                 [&] { Bench(args.common, args.question, args.bench); });
  AddModel(command, args.question.model)->required(false);
  AddRows(command, args.question.source);
  AddBenchFlags(command, args.bench);
}

void AddManagement(CLI::App& app, Arguments& args) {
  const Common& common = args.common;
  std::string& model = args.question.model;
  AddModel(AddCommand(app, "list", "List the models, or the versions of one", {"--json", "crash"},
                      [&] { model.empty() ? List(common) : ListVersions(common, model); }),
           model, "The name whose versions to list")
      ->required(false);
  AddModel(AddCommand(app, "describe", "Show what a fit found", {"crash", "crash@2 --json"},
                      [&] { Describe(common, model); }),
           model);
  AddModel(AddCommand(app, "delete", "Delete one version, or all versions of a name",
                      {"crash@2", "crash"}, [&] { Delete(common, args.deletion); }),
           *args.deletion.mutable_model(), "NAME@3 for one version, or NAME for all");

  CLI::App& alias =
      AddCommand(app, "alias", "Point an alias at a version, to promote it or roll back",
                 {"crash@3 prod", "crash prod --remove"}, [&] { Alias(common, args.alias); });
  AddModel(alias, *args.alias.mutable_model());
  Binder(alias, args.alias, "Positionals")("ALIAS", "The alias", "alias")
      ->type_name("")
      ->required();
  Binder(alias, args.alias)("--remove", "Remove the alias instead");

  CLI::App& save =
      AddCommand(app, "export", "Write a model to a file, training rows included",
                 {"crash@prod crash.model"}, [&] { Export(common, model, args.path); });
  AddModel(save, model);
  CLI::App& load =
      AddCommand(app, "import", "Store an exported file as the latest version of a name",
                 {"crash crash.model"}, [&] { Import(common, model, args.path); });
  AddModel(load, model, "The name to store it under");
  for (CLI::App* command : {&save, &load}) {
    command->add_option("FILE", args.path, "The file, or - for a pipe")->type_name("")->required();
  }
  AddCommand(app, "health", "Exit with 0 if the server is serving", {"--server 127.0.0.1:50051"},
             [&] { Health(common); });
}

void AddCommonFlags(CLI::App& app, Common& common) {
  const auto format = [&](const char* flag, Format chosen, const char* help) {
    app.add_flag_callback(flag, [&common, chosen] { common.format = chosen; }, help);
  };
  format("--table", Format::kAligned, "Print aligned columns, as on a terminal");
  format("--csv", Format::kCsv, "Print CSV, as in a pipe");
  format("--json", Format::kJson, "Print JSON");
  AddEndpointFlags(app, common.endpoint);
}

void ExplainUsage(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> words = app.remaining();
  const bool has_command = !app.get_subcommands().empty();
  if (has_command || words.empty() || words.front().starts_with('-')) {
    return Note(fmt::format("{}; see `gpserve {}--help`", error.what(),
                            has_command ? app.get_subcommands().front()->get_name() + ' ' : ""));
  }
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());
  Note(fmt::format("there is no command {}; {}", Quoted(words.front()),
                   Alternatives(words.front(), names)));
}

int Run(int argc, char** argv) {
  CLI::App app("Fits Gaussian-process models on a gpserve server, and asks them for p(y|x).",
               "gpserve");
  app.set_version_flag("--version", GPSERVE_VERSION);
  app.fallthrough()->require_subcommand(1);
  app.get_formatter()->column_width(32);
  Arguments args;
  AddCommonFlags(app, args.common);
  for (const auto add : {AddFit, AddUpdate, AddPredict, AddDensity, AddExplain, AddEvaluate,
                         AddGates, AddReport, AddSuggest, AddPlot, AddBench, AddManagement}) {
    add(app, args);
  }
  app.footer(
      "Examples:\n"
      "  gpserve-server &\n"
      "  gpserve fit crash mcycle.csv --target accel\n"
      "  gpserve density crash times=20\n"
      "  gpserve plot crash mcycle.csv\n\n"
      "`gpserve COMMAND --help` explains one command.");
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    argc == 1 ? fmt::print(stderr, "{}", app.help()) : ExplainUsage(app, error);
    return 2;
  }
}

}  // namespace
}  // namespace gpserve::client

int main(int argc, char** argv) {
  // Debian's Abseil checks every lock for deadlocks by default, which slows each call.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  try {
    return gpserve::client::Run(argc, argv);
  } catch (const std::exception& error) {
    gpserve::client::Note(error.what());
    return 1;
  }
}
