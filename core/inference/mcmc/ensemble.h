#pragma once

#include <vector>

#include "core/api/summary.h"
#include "core/math/job.h"
#include "core/math/matrix.h"

namespace gpserve {

// Judges Markov chains of equal length, each with a row for each draw and a column for each watched
// quantity. It reports the worst split R-hat and the least effective sample size, both of the
// draws' normal scores, so that heavy tails cannot hide a fault. Quantities that never vary are
// ignored. Chains of fewer than four draws, or with a value that is not finite, have not converged.
McmcSummary Diagnose(const std::vector<Matrix>& chains);

inline constexpr Index kChains = 4;

// Markov chains that advance side by side.
class Ensemble {
 public:
  virtual ~Ensemble() = default;

  // Goes on for at least `fewest` moves, and until the chains agree. Throws a Failure if the time,
  // or several times the usual work, runs out first.
  McmcSummary Converge(Index fewest, Job& job);

 private:
  virtual void Move() = 0;
  // After each stretch of moves. Stretches lengthen as the chains go on.
  virtual void Pause() {}
  // As Diagnose takes them.
  virtual std::vector<Matrix> Traces() const = 0;
  // As a share of the usual amount. It is not counted in seconds, so that a seed gives the same
  // model on any machine.
  virtual double Work(Index moves) const = 0;
};

}  // namespace gpserve
