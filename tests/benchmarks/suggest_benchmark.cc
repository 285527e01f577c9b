// Runs whole experiments that Suggest steers, beside random picks. Each iteration is one seed, and
// the counters are the result.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/math/special.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Generate;
using synthetic::Must;
using synthetic::Row;
using synthetic::TableOf;

constexpr int kSeeds = 8;

// Tries rows of a pool, whose targets it learns only by trying them.
class Experiment {
 public:
  // Without a query it picks at random.
  Experiment(synthetic::Law law, size_t pool, Task task, std::optional<SuggestQuery> query,
             uint64_t seed)
      : law_(std::move(law)),
        pool_(TableOf(Generate(pool, 2, law_, seed))),
        task_(task),
        query_(std::move(query)),
        random_(seed, /*stream=*/1) {}

  std::vector<double> Candidate(size_t row) const {
    return {pool_.columns()[0].numbers[row], pool_.columns()[1].numbers[row]};
  }

  // Each of these returns the row of the pool that it tried.
  size_t TryAtRandom() { return Try(random_.Below(pool_.rows())); }
  size_t TryNext() {
    return query_ ? Try(Must(model().Suggest(pool_, *query_)).suggestions[0].row - 1)
                  : TryAtRandom();
  }

  const std::vector<double>& results() const { return tried_.back().numbers; }

  const Model& model() {
    if (!model_) model_ = synthetic::FitY(tried_, {.task = task_}).model;
    return *model_;
  }

 private:
  size_t Try(size_t row) {
    const std::vector<double> x = Candidate(row);
    tried_[0].numbers.push_back(x[0]);
    tried_[1].numbers.push_back(x[1]);
    tried_[2].numbers.push_back(law_(x, random_));
    model_.reset();
    return row;
  }

  synthetic::Law law_;
  Table pool_;
  Task task_;
  std::optional<SuggestQuery> query_;
  Random random_;
  std::vector<Column> tried_{{"x1"}, {"x2"}, {"y"}};
  std::shared_ptr<const Model> model_;
};

// Reports the mean and the worst of a loss over the seeds, with the query and at random.
template <typename Loss>
void Compare(benchmark::State& state, const SuggestQuery& query, const Loss& loss) {
  auto& counters = state.counters;
  uint64_t seed = 0;
  while (state.KeepRunning()) {
    const double suggested = loss(query, ++seed);
    counters["suggested"] += suggested / kSeeds;
    counters["suggested_worst"] = std::max(counters["suggested_worst"].value, suggested);
    counters["random"] += loss(std::nullopt, seed) / kSeeds;
  }
}

// The labels that a classifier needs to get 95% of fresh rows right.
void LabelsNeeded(benchmark::State& state) {
  constexpr size_t kMostLabels = 300;
  const auto wavy = [](Row x, Random& /*random*/) {
    return x[1] > 0.6 * std::sin(4 * x[0]) ? 1.0 : 0.0;
  };
  const std::vector<Column> fresh = Generate(2000, 2, wavy, 1000);
  Compare(state, {Goal::kLearn}, [&](const std::optional<SuggestQuery>& query, uint64_t seed) {
    Experiment experiment(wavy, 1000, Task::kClassify, query, seed);
    const std::vector<double>& labels = experiment.results();
    while (labels.size() < 10 || std::ranges::min(labels) == std::ranges::max(labels)) {
      experiment.TryAtRandom();
    }
    while (labels.size() < kMostLabels &&
           synthetic::Evaluate(experiment.model(), fresh).scores.accuracy.value() < 0.95) {
      experiment.TryNext();
    }
    return static_cast<double>(labels.size());
  });
}

double Branin(Row unit, Random& /*random*/) {
  using std::numbers::pi;
  const double a = 2.5 + (7.5 * unit[0]);
  const double b = 7.5 + (7.5 * unit[1]);
  return Square(b - (5.1 * Square(a / (2 * pi))) + (5 * a / pi) - 6) +
         (10 * (1 - (1 / (8 * pi))) * std::cos(a)) + 10;
}

// How far the best of 40 evaluations, 5 of them at random, is above the minimum.
void BraninGap(benchmark::State& state, Rule rule) {
  constexpr double kMinimum = 0.397887;
  Compare(state, {Goal::kMinimize, rule},
          [](const std::optional<SuggestQuery>& query, uint64_t seed) {
            Experiment experiment(Branin, 20'000, Task::kRegress, query, seed);
            for (int trial = 0; trial < 40; ++trial)
              trial < 5 ? experiment.TryAtRandom() : experiment.TryNext();
            return std::ranges::min(experiment.results()) - kMinimum;
          });
}

// Hartmann's function of six variables, on [-1, 1]. Its greatest value is 3.322.
double Hartmann(Row x, Random& /*random*/) {
  struct Bump {
    double height;
    std::array<double, 6> sharpness;
    std::array<double, 6> centre;
  };
  constexpr std::array<Bump, 4> kBumps = {
      {{1, {10, 3, 17, 3.5, 1.7, 8}, {0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886}},
       {1.2, {0.05, 10, 17, 0.1, 8, 14}, {0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991}},
       {3, {3, 3.5, 1.7, 10, 17, 8}, {0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650}},
       {3.2, {17, 8, 0.05, 10, 0.1, 14}, {0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381}}}};
  double sum = 0;
  for (const Bump& bump : kBumps) {
    double depth = 0;
    for (size_t j = 0; j < x.size(); ++j)
      depth += bump.sharpness.at(j) * Square(((x[j] + 1) / 2) - bump.centre.at(j));
    sum += bump.height * std::exp(-depth);
  }
  return sum;
}

// The best of 16 random runs and 16 batches of 4 from ranges. The time is that of all the batches,
// with their fits.
void HartmannBest(benchmark::State& state) {
  SuggestQuery query{.goal = Goal::kMaximize, .count = 4};
  for (int j = 1; j <= 6; ++j) query.ranges.push_back({"x" + std::to_string(j), -1, 1});
  std::vector<double> bests;
  Random unused(0);
  while (state.KeepRunning()) {
    std::vector<Column> runs = Generate(16, 6, Hartmann, bests.size() + 1);
    for (size_t run = 0; run < 64; run += query.count) {
      const SuggestAnswer batch =
          Must(synthetic::FitY(runs, {.task = Task::kRegress}).model->Suggest(Table(), query));
      for (size_t k = 0; k < query.count; ++k) {
        std::vector<double> x(6);
        for (size_t j = 0; j < x.size(); ++j)
          runs[j].numbers.push_back(x[j] = batch.settings[j].numbers[k]);
        runs.back().numbers.push_back(Hartmann(x, unused));
      }
    }
    bests.push_back(std::ranges::max(runs.back().numbers));
  }
  std::ranges::sort(bests);
  state.counters["median"] = bests[bests.size() / 2];
  state.counters["worst"] = bests.front();
}

// Runs at random and then within ranges, of predictors on [-1, 1] and targets y1, y2 and so on.
// Returns the results of each target.
std::vector<std::vector<double>> Search(const std::vector<synthetic::Law>& laws, size_t predictors,
                                        size_t at_random, size_t runs, SuggestQuery query,
                                        Task task, uint64_t seed) {
  std::vector<Column> tried = Generate(at_random, predictors, laws.front(), seed);
  tried.pop_back();
  for (const Column& column : tried) query.ranges.push_back({column.name, -1, 1});
  std::vector<std::string> targets;
  while (targets.size() < laws.size())
    tried.push_back({targets.emplace_back("y" + std::to_string(targets.size() + 1))});
  Random unused(0);
  for (size_t run = 0; run < runs; ++run) {
    std::vector<double> x(predictors);
    if (run >= at_random) {
      const Fitted fitted = Must(FitJoint(TableOf(tried), targets, {.task = task}));
      for (size_t j = 0;
           const Column& setting : Must(fitted.model->Suggest(Table(), query)).settings)
        tried[j++].numbers.push_back(setting.numbers.front());
    }
    for (size_t j = 0; j < predictors; ++j) x[j] = tried[j].numbers[run];
    for (size_t k = predictors; const synthetic::Law& law : laws)
      tried[k++].numbers.push_back(law(x, unused));
  }
  std::vector<std::vector<double>> results;
  for (size_t k = predictors; k < tried.size(); ++k) results.push_back(tried[k].numbers);
  return results;
}

// Reports the median, the mean and the worst of a gap over the seeds.
template <typename Gap>
void ReportGaps(benchmark::State& state, const Gap& gap) {
  std::vector<double> gaps;
  while (state.KeepRunning()) gaps.push_back(gap(gaps.size() + 1));
  std::ranges::sort(gaps);
  state.counters["median"] = gaps[gaps.size() / 2];
  state.counters["mean"] = std::reduce(gaps.begin(), gaps.end()) / static_cast<double>(gaps.size());
  state.counters["worst"] = gaps.back();
}

double Forrester(Row x, Random& /*random*/) {
  const double unit = (x[0] + 1) / 2;
  return Square((6 * unit) - 2) * std::sin((12 * unit) - 4);
}

// How far the best of 20 runs, 3 of them at random, is above the minimum.
void ForresterStall(benchmark::State& state, Task task) {
  ReportGaps(state, [&](uint64_t seed) {
    return std::ranges::min(Search({Forrester}, 1, 3, 20, {Goal::kMinimize}, task, seed)[0]) +
           6.02074;
  });
}

// The same for 40 runs, 5 of them at random.
void BraninStall(benchmark::State& state, Task task) {
  ReportGaps(state, [&](uint64_t seed) {
    return std::ranges::min(Search({Branin}, 2, 5, 40, {Goal::kMinimize}, task, seed)[0]) -
           0.397887;
  });
}

double Currin(Row x, Random& /*random*/) {
  const double a = (x[0] + 1) / 2;
  return -std::expm1(-1 / (x[1] + 1)) * ((((((2300 * a) + 1900) * a) + 2092) * a) + 60) /
         ((((((100 * a) + 500) * a) + 4) * a) + 20);
}

// The hypervolume, up to (18, 6), that 50 runs leave of the best 59.36. Six are at random.
void BraninCurrin(benchmark::State& state) {
  const SuggestQuery query{.goals = {{"y1", Goal::kMinimize}, {"y2", Goal::kMinimize}}};
  ReportGaps(state, [&](uint64_t seed) {
    const auto results = Search({Branin, Currin}, 2, 6, 50, query, Task::kRegress, seed);
    std::multimap<double, double> by_first;
    for (size_t run = 0; const double first : results[0])
      by_first.emplace(first, results[1][run++]);
    double gap = 59.36012;
    for (double least = 6; const auto& [first, second] : by_first) {
      gap -= std::max(18 - first, 0.0) * std::max(least - second, 0.0);
      least = std::min(least, second);
    }
    return gap;
  });
}

// How far the best of 80 runs whose settings, on [0, 1], sum to at most 3 is below the maximum. Ten
// are at random.
void ConstrainedHartmann(benchmark::State& state) {
  const SuggestQuery query{.goals = {{"y1", Goal::kMaximize}}, .require = "y2 <= 3"};
  const auto sum = [](Row x, Random& /*random*/) {
    return (std::reduce(x.begin(), x.end()) + 6) / 2;
  };
  ReportGaps(state, [&](uint64_t seed) {
    const auto results = Search({Hartmann, sum}, 6, 10, 80, query, Task::kRegress, seed);
    double best = 0;
    for (size_t run = 0; const double value : results[0])
      best = std::max(best, results[1][run++] <= 3 ? value : 0);
    return 3.32237 - best;
  });
}

// The reward lost in 100 pulls, 5 of them at random, of 100 arms whose noise has sd 0.3.
void BanditRegret(benchmark::State& state) {
  constexpr size_t kArms = 100;
  const auto payoff = [](Row x) { return std::sin(3 * x[0]) * std::cos(2 * x[1]); };
  const auto pull = [&](Row x, Random& random) { return payoff(x) + (0.3 * random.Normal()); };
  const auto regret = [&](const std::optional<SuggestQuery>& query, uint64_t seed) {
    Experiment experiment(pull, kArms, Task::kRegress, query, seed);
    double best = -INFINITY;
    for (size_t arm = 0; arm < kArms; ++arm)
      best = std::max(best, payoff(experiment.Candidate(arm)));
    double lost = 0;
    for (int trial = 0; trial < 100; ++trial) {
      lost += best - payoff(experiment.Candidate(trial < 5 ? experiment.TryAtRandom()
                                                           : experiment.TryNext()));
    }
    return lost;
  };
  Compare(state, {Goal::kMaximize, Rule::kThompson}, regret);
}

// The time to choose 10 of a million candidates, with a regression on 200 rows.
void MillionCandidates(benchmark::State& state, Goal goal, Rule rule) {
  const Fitted fitted =
      synthetic::FitY(Generate(200, 2, synthetic::Wave), {.task = Task::kRegress});
  const Table candidates = TableOf(Generate(1'000'000, 2, synthetic::Wave, 2));
  while (state.KeepRunning()) Must(fitted.model->Suggest(candidates, {goal, rule, 10}));
}

// The time to choose one of 10,000 candidates, with a regression on 2,500 rows.
void CandidatesOfALargeRegression(benchmark::State& state) {
  const auto rough = [](Row x, Random& random) {
    return Hartmann(x, random) + (0.01 * random.Normal());
  };
  const Fitted fitted = synthetic::FitY(Generate(2500, 6, rough), {.task = Task::kRegress});
  const Table candidates = TableOf(Generate(10'000, 6, rough, 2));
  state.counters["anchors"] = static_cast<double>(fitted.summary.options.anchors);
  while (state.KeepRunning()) Must(fitted.model->Suggest(candidates, {Goal::kMaximize}));
}

BENCHMARK(LabelsNeeded)->Iterations(kSeeds)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(BraninGap, ei, Rule::kEi)->Iterations(kSeeds)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(BraninGap, ucb, Rule::kUcb)->Iterations(kSeeds)->Unit(benchmark::kSecond);
BENCHMARK(HartmannBest)->Iterations(15)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(ForresterStall, regress, Task::kRegress)
    ->Iterations(20)
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(ForresterStall, density, Task::kDensity)
    ->Iterations(20)
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(BraninStall, regress, Task::kRegress)->Iterations(20)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(BraninStall, density, Task::kDensity)->Iterations(20)->Unit(benchmark::kSecond);
BENCHMARK(BraninCurrin)->Iterations(kSeeds)->Unit(benchmark::kSecond);
BENCHMARK(ConstrainedHartmann)->Iterations(kSeeds)->Unit(benchmark::kSecond);
BENCHMARK(CandidatesOfALargeRegression)->Unit(benchmark::kSecond);
BENCHMARK(BanditRegret)->Iterations(kSeeds)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(MillionCandidates, learn, Goal::kLearn, Rule::kAuto)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(MillionCandidates, thompson, Goal::kMaximize, Rule::kThompson)
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace gpserve
