// Fits the latent-variable model to 1,000 rows of 10 columns on two threads, and scores it on fresh
// rows beside a Gaussian GP.

#include <benchmark/benchmark.h>

#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

void FitLatent(benchmark::State& state, const synthetic::Law& law) {
  const auto rows = synthetic::Generate(1000, 10, law);
  const auto loss = [&](const Fitted& fitted) {
    return synthetic::Evaluate(*fitted.model, synthetic::Generate(2000, 10, law, 2))
        .scores.log_loss;
  };
  Fitted fitted;
  while (state.KeepRunning()) {
    fitted = synthetic::Must(
        Fit(synthetic::TableOf(rows), "y", {.family = Family::kLatent}, {.threads = 2}));
  }
  state.counters["r_hat"] = fitted.summary.mcmc.value().r_hat;
  state.counters["loss"] = loss(fitted);
  state.counters["gaussian_loss"] = loss(synthetic::FitY(rows, {.task = Task::kRegress}));
}

BENCHMARK_CAPTURE(FitLatent, branches, synthetic::Branches)
    ->Iterations(1)
    ->MeasureProcessCPUTime()
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(FitLatent, wave, synthetic::Wave)
    ->Iterations(1)
    ->MeasureProcessCPUTime()
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace gpserve
