#include <cmath>
#include <map>

#include "absl/strings/str_split.h"
#include "client/cli/arguments.h"
#include "client/cli/binder.h"
#include "client/cli/source_flags.h"
#include "client/evenly_spaced.h"

namespace gpserve::client {
namespace {

constexpr size_t kMostGridPoints = 1'000'000;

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

void ParseCost(const std::string& text, v1::EvaluateOptions& options) {
  constexpr std::string_view kForm = "--costs miss=20,alarm=1";
  const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits('=', 1));
  if (sides.first != "miss" && sides.first != "alarm")
    throw Failure("{} is not the cost of a miss or of a false alarm; give {}", Quoted(text), kForm);
  const double cost = ToNumber(sides.second, kForm);
  sides.first == "miss" ? options.set_miss_cost(cost) : options.set_alarm_cost(cost);
}

void ParseGoal(const std::string& text, v1::SuggestRequest& request) {
  const std::map<std::string, v1::Goal> goals = {
      {"learn", v1::GOAL_LEARN}, {"maximize", v1::GOAL_MAXIMIZE}, {"minimize", v1::GOAL_MINIMIZE}};
  const size_t equals = text.rfind('=');
  const auto goal = goals.find(text.substr(equals + 1));
  if (goal == goals.end())
    throw CLI::ValidationError(
        "--goal", Quoted(text) +
                      " is not learn, maximize or minimize, or TARGET=maximize or TARGET=minimize");
  const bool is_new =
      equals == std::string::npos
          ? request.goal() == v1::GOAL_UNSPECIFIED
          : request.mutable_goals()->insert({text.substr(0, equals), goal->second}).second;
  if (!is_new) throw CLI::ValidationError("--goal", "a target can have only one");
  if (equals == std::string::npos) request.set_goal(goal->second);
}

CLI::Option* AddEvent(const Binder& flag, const std::string& example) {
  return flag("--event", "Add the probability of an event, such as " + example)->type_name("EVENT");
}

void AddQuestion(CLI::App& command, Question& question) {
  AddModel(command, question.model);
  AddRows(command, question.source);
  command.add_option("--keep", question.keep, "Copy these columns to the output")
      ->type_name("COLUMNS")
      ->allow_extra_args(false);
}

void AddRowByRow(CLI::App& command, Question& question) {
  AddQuestion(command, question);
  AddBadRows(command, question.source, v1::BAD_ROWS_FLAG,
             "answer the other rows, and give the reason beside each bad one");
}

void AddThreshold(const Binder& flag) {
  flag("--threshold", "Give the label to rows whose probability of it is at least this");
  flag("--label",
       "The class that counts as positive. Default: the second of two with a threshold, and "
       "otherwise the rarer",
       "positive")
      ->type_name("CLASS");
}

template <typename Request>
CLI::Option* AddQuantiles(CLI::App& command, Request& request, const char* help) {
  return command.add_option("--quantiles")
      ->description(help)
      ->type_name("LEVELS")
      ->take_all()
      ->delimiter(',')
      ->each([&](const std::string& level) {
        request.add_quantiles(ToNumber(level, "--quantiles 0.1,0.5,0.9"));
      });
}

void AddPredict(CLI::App& app, Arguments& args) {
  CLI::App& command =
      AddCommand(app, "predict", "Give each row's class probabilities",
                 {"digits digits.csv --keep digit", "spam length=120 links=3 --band 0.9"},
                 [&] { Predict(args.common, args.question, args.predict); });
  AddRowByRow(command, args.question);
  const Binder flag(command, args.predict);
  flag("--band", "Add credible intervals of this mass, such as 0.9");
  AddThreshold(flag);
  AddEvent(flag, "'grade=A | grade=B'");
}

void AddExplain(CLI::App& app, Arguments& args) {
  CLI::App& command =
      AddCommand(app, "explain", "Show how much each column adds to each row's answer",
                 {"spam length=120 links=3", "rides bikes.csv --quantile 0.95 --keep id"},
                 [&] { Explain(args.common, args.question, args.explain); });
  AddRowByRow(command, args.question);
  const Binder flag(command, args.explain);
  flag("--label", "Explain this class's probability. Default: the likeliest's")->type_name("CLASS");
  flag("--quantile", "Explain the quantile at this level. Default: the mean");
  flag("--spread", "Explain the standard deviation");
  flag("--top", "Give only this many main reasons for each row");
  flag("--target", "Explain only this one of several targets")->type_name("COLUMN");
}

void AddDensity(CLI::App& app, Arguments& args) {
  CLI::App& command = AddCommand(
      app, "density", "Describe each row's distribution of a number, or of several targets",
      {"crash times=20", "crash mcycle.csv --keep times --quantiles 0.025,0.975 --anomaly",
       "galaxies --grid 5000:40000:200 --band 0.9", "turbine hours.csv --event 'CO>5 & NOX>80'",
       "sales next_month.csv --total-by week"},
      [&] {
        args.total_by ? Total(args.common, args.question, *args.total_by, args.density)
                      : Density(args.common, args.question, args.density);
      });
  AddRowByRow(command, args.question);
  v1::ConditionalDensityRequest& request = args.density;
  const Binder flag(command, request);
  CLI::Option* quantiles = AddQuantiles(command, request, "Default: 0.05,0.5,0.95");
  CLI::Option* band =
      flag("--band", "Add a credible band of the density with this mass, such as 0.9");
  CLI::Option* anomaly =
      flag("--anomaly", "Add a p-value: the probability of a less likely target");
  CLI::Option* samples = flag("--samples", "Add this many samples, which are joint over the rows");
  flag("--seed", "Seeds the samples and the draws");
  CLI::Option* event = AddEvent(flag, "'CO>5 & NOX>80'");
  flag("--given", "A target that the rows have: describe the others, given it; may be repeated")
      ->type_name("COLUMN");

  const Binder regression(command, request, "For a regression");
  CLI::Option* latent =
      regression("--latent", "Add the mean and sd of the function, without noise");
  CLI::Option* draws = regression("--draws", "Add joint draws of the function", "function_draws");
  regression("--prior", "Take the draws from the prior", "from_prior")->needs(draws);

  CLI::Option* grid = command
                          .add_option_function<std::string>(
                              "--grid", [&](const std::string& text) { ParseGrid(text, request); },
                              "Print curves instead, with one line for each point")
                          ->type_name("COUNT|FROM:TO:COUNT|Y,Y,...")
                          ->excludes(quantiles, anomaly, samples, latent, draws, event);
  command
      .add_option("--total-by", args.total_by,
                  "Describe the total of the rows of each of its values instead, or with '' of all "
                  "the rows")
      ->type_name("COLUMN")
      ->check(Utf8())
      ->excludes(band, anomaly, latent, draws, event, grid, "--keep", "--bad-rows");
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
  AddQuantiles(command, args.evaluate.asked, "Levels for the pinball loss. Default: 0.05,0.5,0.95");
  command.add_option("--costs")
      ->description("Add the mean cost of a classifier's mistakes, and the best threshold")
      ->type_name("miss=X,alarm=X")
      ->take_all()
      ->delimiter(',')
      ->each([&](const std::string& text) { ParseCost(text, args.evaluate.asked); });
  flag("--target", "Score only this one of several targets")->type_name("COLUMN");
  command.add_flag("--monitor", args.evaluate.monitor,
                   "Record the scores in the server's metrics; it needs a write token");
}

void AddGates(CLI::App& app, Arguments& args) {
  CLI::App& compare =
      AddCommand(app, "compare",
                 "Score two models on the same rows; exit with 1 if the second is clearly worse",
                 {"crash@prod crash@3 held_out.csv && gpserve alias crash@3 prod"},
                 [&] { Compare(args.common, args.question, args.compare); });
  AddModel(compare, args.question.model);
  compare.add_option("OTHER", *args.compare.mutable_second(), "The model to compare with it")
      ->type_name("")
      ->check(Utf8())
      ->required();
  AddRows(compare, args.question.source)->required();
  Binder(compare, args.compare)("--score", "The score that decides. Default: either");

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
       "yield --goal maximize --range temp=40:120 --range dose=0.1:50:log --range salt=none,fine",
       "process recipes.csv --goal yield=maximize --goal hours=minimize --require 'cost<5'"},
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
  command.add_option("--goal")
      ->description("What the experiments are for; with several targets, repeat it. Default: learn")
      ->type_name("learn|[TARGET=]maximize|[TARGET=]minimize")
      ->take_all()
      ->check(Utf8())
      ->each([&](const std::string& text) { ParseGoal(text, args.suggest); });
  command.add_option("--require")
      ->description("What a run must meet, such as 'cost<5'; may be repeated")
      ->type_name("CONDITION")
      ->take_all()
      ->check(Utf8())
      ->each([&](const std::string& text) {
        std::string& all = *args.suggest.mutable_require();
        all += (all.empty() ? "" : " & ") + text;
      });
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
      ->type_name("density|survival|fan|heat|map|curves|calibration|joint");
  command
      .add_option("--x", plot.x,
                  "The predictor to vary, or one of several targets. Default: the most relevant")
      ->type_name("COLUMN");
  command.add_option("--y", plot.y, "A map's second predictor, or a second target")
      ->type_name("COLUMN");
  command.add_option("--range", plot.range, "What the x axis spans. Default: the data")
      ->type_name("FROM:TO");
  command.add_option("--label", plot.label, "Show only this class's probability")
      ->type_name("CLASS");
  command.add_option("--band", plot.band, "The credible band's mass, or 0. Default: 0.9")
      ->type_name("X");
}

}  // namespace

void AddQuestions(CLI::App& app, Arguments& args) {
  for (const auto add :
       {AddPredict, AddDensity, AddExplain, AddEvaluate, AddGates, AddReport, AddSuggest, AddPlot})
    add(app, args);
}

}  // namespace gpserve::client
