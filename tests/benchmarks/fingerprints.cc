// Prints a hash of the stored model and of the summary for fits of every method, on both sides of
// each threshold of the recipe. A change that should alter no answer leaves the output as it was.
// The hashes depend on the processor, so compare two builds on one machine.
//
//   fingerprints [PART OF A NAME]

#include <bit>
#include <cmath>
#include <cstdio>
#include <string>
#include <utility>

#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Row;

class Hash {
 public:
  void Add(double value) { bits_ = Random::Mix(bits_ + std::bit_cast<uint64_t>(value)); }
  void Add(const std::string& text) {
    for (const char letter : text) Add(static_cast<double>(letter));
  }
  void Add(const Record& record) {
    AddNamed(record.doubles);
    AddNamed(record.floats);
    AddNamed(record.texts);
    AddNamed(record.children);
  }
  unsigned bits() const { return static_cast<unsigned>(bits_); }

 private:
  template <typename Arrays>
  void AddNamed(const Arrays& arrays) {
    for (const auto& [name, values] : arrays) {
      Add(name);
      for (const auto& value : values) Add(value);
    }
  }
  uint64_t bits_ = 0;
};

struct Case {
  std::string name;
  synthetic::Law law;
  std::vector<size_t> rows;
  size_t predictors = 2;
  FitOptions options = {};
};

double Counts(Row x, Random& random) { return std::round(std::exp(x[0] + random.Normal())); }
double OftenZero(Row x, Random& random) { return std::max(x[0] + random.Normal(), 0.0); }
double Skewed(Row x, Random& random) { return std::exp((0.3 * x[0]) + random.Normal()); }
double Sharp(Row x, Random& random) { return std::sin(9 * x[0] * x[1]) + (random.Normal() / 500); }
double Forks(Row x, Random& random) {
  const double side = random.Uniform() < 0.5 ? -1 : 1;
  return (side * std::sin(4 * x[0] * (x[1] + x[2]))) + (0.05 * random.Normal());
}
double Partly(Row x, Random& random) {
  return x[1] > 0 ? synthetic::Branches(x, random) : 3 * synthetic::Wave(x, random);
}

std::vector<Case> Cases() {
  using synthetic::Branches, synthetic::ThreeClasses, synthetic::TwoBumps, synthetic::TwoClasses,
      synthetic::Wave;
  constexpr Task kClassify = Task::kClassify;
  constexpr Task kRegress = Task::kRegress;
  constexpr Inference kMcmc = Inference::kMcmc;
  constexpr Hyper kQuadrature = Hyper::kQuadrature;
  return {
      {"probit", TwoClasses, {60, 400, 401, 1000, 1001, 1101, 1999, 2561, 5001, 50'500}},
      {"probit wide", TwoClasses, {300}, 30},
      {"probit anchors", TwoClasses, {700, 3000}, 4, {.anchors = 300}},
      {"logit laplace",
       TwoClasses,
       {300},
       1,
       {.inference = Inference::kLaplace, .link = Link::kLogit}},
      {"probit quadrature",
       TwoClasses,
       {200, 1200},
       2,
       {.kernel = Kernel::kSe, .hyper = kQuadrature}},
      {"softmax", ThreeClasses, {300, 1500}, 3, {.task = kClassify}},
      {"softmax laplace",
       ThreeClasses,
       {300},
       2,
       {.task = kClassify, .inference = Inference::kLaplace}},
      {"probit mcmc", TwoClasses, {60, 200}, 2, {.inference = kMcmc}},
      {"softmax mcmc",
       ThreeClasses,
       {50},
       2,
       {.task = kClassify,
        .kernel = Kernel::kMatern52,
        .length_scale = 1,
        .amplitude = 2,
        .inference = kMcmc}},
      {"density", Wave, {80, 400, 401, 999, 1000, 2561, 3001, 9001, 50'500}},
      {"density one column", Branches, {300, 6100}, 1},
      {"density branches", Branches, {500, 8000, 8001, 50'500}},
      {"density forks", Forks, {3100}, 5},
      {"density stacked", Partly, {600}},
      {"density sharp", Sharp, {1500}},
      {"density skewed", Skewed, {199, 600}},
      {"density counts", Counts, {600}},
      {"density masses", OftenZero, {600}, 2, {.lower_bound = 0}},
      {"density anchors", Wave, {900}, 2, {.anchors = 40}},
      {"density quadrature", Branches, {200, 3100}, 2, {.hyper = kQuadrature}},
      {"density compact", Branches, {200}, 2, {.inputs = Inputs::kCdf, .form = Form::kCompact}},
      {"density direct",
       Wave,
       {200},
       2,
       {.kernel = Kernel::kMatern12,
        .length_scale = 1,
        .form = Form::kDirect,
        .base = Base::kUniform}},
      {"density regression base",
       Wave,
       {200},
       2,
       {.kernel = Kernel::kMatern32, .base = Base::kRegression}},
      {"density mcmc", Branches, {80}, 1, {.inference = kMcmc}},
      {"plain", TwoBumps, {100, 120'000}, 0},
      {"plain quadrature", TwoBumps, {100}, 0, {.hyper = kQuadrature}},
      {"plain mcmc", TwoBumps, {100}, 0, {.inference = kMcmc}},
      {"plain monotone",
       TwoBumps,
       {100},
       0,
       {.kernel = Kernel::kMatern52,
        .form = Form::kDirect,
        .base = Base::kNormal,
        .tails = Tails::kMonotone}},
      {"latent", Branches, {60}, 2, {.family = Family::kLatent}},
      {"plain latent", TwoBumps, {499, 500}, 0, {.family = Family::kLatent}},
      {"regress", Wave, {96, 97, 401, 2560, 3001, 50'500}, 2, {.task = kRegress}},
      {"regress linear",
       Wave,
       {200},
       2,
       {.task = kRegress, .hyper = kQuadrature, .mean = Mean::kLinear}},
  };
}

void Print(const Case& each, size_t rows) {
  const Table table = synthetic::TableOf(synthetic::Generate(rows, each.predictors, each.law));
  const absl::StatusOr<Fitted> fitted = Fit(table, "y", each.options);
  // A refusal, as of chains that have not converged, is an answer to compare too.
  if (!fitted.ok()) {
    std::printf("%-24s %6zu  %s\n", each.name.c_str(), rows, fitted.status().ToString().c_str());
    return;
  }
  const auto& [model, summary] = *fitted;
  Hash stored;
  stored.Add(model->Save());
  // In single precision, since no answer depends on the summary's last digits.
  Hash said;
  said.Add(static_cast<float>(summary.log_evidence));
  for (const auto& column : summary.columns) said.Add(static_cast<float>(column.relevance));
  for (const auto& [name, value] : summary.hyperparameters) {
    said.Add(name);
    said.Add(static_cast<float>(value));
  }
  std::printf("%-24s %6zu  %08x %08x %9.5f %4zu\t%.2f s\n", each.name.c_str(), rows, stored.bits(),
              said.bits(), summary.held_out_loss, summary.options.anchors, summary.fit_seconds);
}

}  // namespace
}  // namespace gpserve

int main(int argc, char** argv) {
  for (const gpserve::Case& each : gpserve::Cases()) {
    if (argc > 1 && each.name.find(argv[1]) == std::string::npos) continue;
    for (const size_t rows : each.rows) gpserve::Print(each, rows);
  }
}
