// Times the library on generated data: each method's fit, each question, and saving and loading.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <string>
#include <thread>

#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Generate;
using synthetic::Must;
using synthetic::Row;
using synthetic::TableOf;

constexpr size_t kColumns = 10;

// Half of the columns matter, and they interact, so more rows and more anchors keep helping.
double Signal(Row x) { return std::sin((3 * x[0]) + (2 * x[1] * x[2])) + (x[3] * x[4]); }
double Label(Row x, Random& random) { return Signal(x) + (0.3 * random.Normal()) > 0 ? 1 : 0; }
double Amount(Row x, Random& random) {
  return Signal(x) - (0.1 * (2 + x[0]) * std::log(random.Uniform()));
}

synthetic::Law Classes(int count) {
  return [=](Row x, Random& random) {
    return std::floor(std::clamp((Signal(x) + (0.3 * random.Normal()) + 1.5) / 3, 0.0, 0.999) *
                      count);
  };
}

void ForgetPeakMemory() {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;
}

double PeakMebibytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

struct Method {
  synthetic::Law law;
  FitOptions options = {};
};

const std::map<std::string, Method>& Methods() {
  static const std::map<std::string, Method> methods = {
      {"classify", {Label}},
      {"classify_logit", {Label, {.link = Link::kLogit}}},
      {"classify_laplace", {Label, {.inference = Inference::kLaplace}}},
      {"classify_quadrature", {Label, {.hyper = Hyper::kQuadrature}}},
      {"classify_mcmc", {Label, {.inference = Inference::kMcmc}}},
      {"softmax", {synthetic::ThreeClasses, {.task = Task::kClassify}}},
      {"softmax_mcmc",
       {synthetic::ThreeClasses, {.task = Task::kClassify, .inference = Inference::kMcmc}}},
      {"density", {Amount}},
      {"density_compact", {Amount, {.form = Form::kCompact}}},
      {"density_direct", {Amount, {.form = Form::kDirect}}},
      {"density_quadrature", {Amount, {.hyper = Hyper::kQuadrature}}},
      {"density_mcmc", {Amount, {.inference = Inference::kMcmc}}},
      {"density_latent", {Amount, {.family = Family::kLatent}}},
      {"regress", {Amount, {.task = Task::kRegress}}},
  };
  return methods;
}

// The arguments are the rows, the columns and the threads.
void TimeFit(benchmark::State& state, const Method& method) {
  const auto columns = static_cast<size_t>(state.range(1));
  const Table table = TableOf(Generate(static_cast<size_t>(state.range(0)), columns, method.law));
  ForgetPeakMemory();
  Fitted fitted;
  for ([[maybe_unused]] auto iteration : state) {
    fitted = Must(Fit(table, "y", method.options, {.threads = static_cast<int>(state.range(2))}));
  }
  state.counters["peak_mib"] = PeakMebibytes();
  state.counters["anchors"] = static_cast<double>(fitted.summary.options.anchors);
  state.counters["loss"] =
      synthetic::Evaluate(*fitted.model, Generate(5000, columns, method.law, 2)).scores.log_loss;
  if (fitted.summary.mcmc) state.counters["r_hat"] = fitted.summary.mcmc->r_hat;
}

const Model& ModelFor(const std::string& name) {
  static std::map<std::string, Fitted> models;
  const Method& method = Methods().at(name);
  if (!models.contains(name))
    models[name] = synthetic::FitY(Generate(2500, kColumns, method.law), method.options);
  return *models[name].model;
}

using Question = std::function<bool(const Model&, const Table&)>;

// The argument is the rows in a batch.
void TimeQuestion(benchmark::State& state, const std::string& name, const Question& ask) {
  const Model& model = ModelFor(name);
  const Table rows =
      TableOf(Generate(static_cast<size_t>(state.range(0)), kColumns, Methods().at(name).law, 2));
  for ([[maybe_unused]] auto iteration : state) {
    if (!ask(model, rows)) state.SkipWithError("the question failed");
  }
  state.SetItemsProcessed(static_cast<int64_t>(state.iterations()) * state.range(0));
}

void RegisterFits() {
  const auto cores = static_cast<int64_t>(std::thread::hardware_concurrency());
  const auto add = [](const std::string& name, const Method& method) {
    return benchmark::RegisterBenchmark(name.c_str(), TimeFit, method)
        ->ArgNames({"rows", "columns", "threads"})
        ->Iterations(1)
        ->MeasureProcessCPUTime()
        ->UseRealTime()
        ->Unit(benchmark::kSecond);
  };
  for (const auto& [name, method] : Methods())
    add("method/" + name, method)->Args({1000, kColumns, cores});
  for (const std::string name : {"classify", "density"}) {
    add("scale/" + name, Methods().at(name))
        ->Args({10'000, kColumns, cores})
        ->Args({10'000, 10 * kColumns, cores})
        ->Args({100'000, kColumns, 1})
        ->Args({100'000, kColumns, cores})
        ->Args({1'000'000, kColumns, cores});
  }
  for (const int count : {3, 30}) {
    add("scale/classes:" + std::to_string(count), {Classes(count), {.task = Task::kClassify}})
        ->Args({10'000, kColumns, cores});
  }
}

void RegisterQuestions() {
  const auto add = [](const std::string& title, const std::string& name, const Question& ask) {
    return benchmark::RegisterBenchmark((title + "/" + name).c_str(), TimeQuestion, name, ask)
        ->ArgName("rows")
        ->Unit(benchmark::kMicrosecond);
  };
  const auto density = [](const DensityQuery& query) {
    return [=](const Model& model, const Table& rows) {
      return model.ConditionalDensity(rows, query).ok();
    };
  };
  const auto classes = [](const ClassQuery& query) {
    return
        [=](const Model& model, const Table& rows) { return model.PredictProba(rows, query).ok(); };
  };
  const auto with_band = [](const Model& model, const Table& rows) {
    return model.ConditionalDensity(rows, {.y = rows.columns().back().numbers, .band = 0.9}).ok();
  };
  add("predict", "classify", classes({}))->Arg(1)->Arg(1000)->Arg(10'000);
  add("band", "classify", classes({.band = 0.9}))->Arg(1)->Arg(1000);
  add("predict", "density", density({}))->Arg(1)->Arg(1000)->Arg(10'000);
  add("samples", "density", density({.samples = 100}))->Arg(1)->Arg(1000);
  add("grid", "density", density({.grid_points = 100}))->Arg(1)->Arg(1000);
  add("band", "density", with_band)->Arg(1)->Arg(1000);
  add("suggest", "regress", [](const Model& model, const Table& rows) {
    return model.Suggest(rows, {.count = 10}).ok();
  })->Arg(1000);
  for (const std::string name : {"classify", "density"}) {
    add("evaluate", name, [](const Model& model, const Table& rows) {
      return model.NewEvaluator()->Add(rows).ok();
    })->Arg(1000);
    add("save_and_load", name, [](const Model& model, const Table& /*rows*/) {
      return LoadModel(model.Save()).ok();
    })->Arg(1);
  }
}

[[maybe_unused]] const bool kRegistered = (RegisterFits(), RegisterQuestions(), true);

}  // namespace
}  // namespace gpserve
