// How often a default fit is confidently wrong, over generated messy tables. It lists each table
// that fails a check.
//
//   honesty [TABLES [FIRST SEED [MOST CELLS]]]

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <functional>
#include <iterator>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/core/messy_tables.h"

namespace {

using gpserve::messy::Outcome;

void Report(const char* kind, const std::vector<Outcome>& outcomes) {
  if (outcomes.empty()) return;
  const auto count = [&](const auto& holds) { return std::ranges::count_if(outcomes, holds); };
  std::printf("\n%zu tables %s\n", outcomes.size(), kind);
  std::printf("worse than the baseline by more than 0.05: %td, and at worst by %.3f\n",
              count([](const Outcome& o) { return o.harm() > 0.05; }),
              std::ranges::max(outcomes, {}, &Outcome::harm).harm());
  std::printf("claimed too good a loss: %td\n", count(std::mem_fn(&Outcome::overclaims)));
  std::printf("90%% intervals cover 85%% to 95%%: %td of %td\n",
              count([](const Outcome& o) { return o.has_judged_intervals() && o.covers(); }),
              count(std::mem_fn(&Outcome::has_judged_intervals)));
}

}  // namespace

int main(int argc, char** argv) {
  const size_t tables = argc > 1 ? std::stoul(argv[1]) : 500;
  const size_t first_seed = argc > 2 ? std::stoul(argv[2]) : 0;
  const double most_cells = argc > 3 ? std::stod(argv[3]) : 1e6;

  std::vector<Outcome> outcomes(tables);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < tables; i = next++) {
      const Outcome& o = outcomes[i] = gpserve::messy::Try(first_seed + i, most_cells);
      if (!o.fails()) continue;
      std::printf(
          "%s\n    loss %.3f, baseline %.3f, claimed %.3f (standard error %.3f), coverage %.3f\n",
          o.description.c_str(), o.loss, o.baseline_loss, o.claimed_loss, o.standard_error,
          o.coverage);
    }
  };
  std::vector<std::jthread> threads(std::thread::hardware_concurrency());
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();

  for (const auto& [kind, has] : {std::pair{"with groups", &Outcome::grouped},
                                  {"with a time", &Outcome::timed},
                                  {"with real repeats", &Outcome::real_repeats},
                                  {"with real far values", &Outcome::real_far_values}}) {
    std::vector<Outcome> some;
    std::ranges::copy_if(outcomes, std::back_inserter(some), has);
    Report(kind, some);
  }
  Report("in all", outcomes);
}
