#pragma once

#include <cmath>

#include "absl/functional/function_ref.h"
#include "core/likelihood/likelihood.h"
#include "core/math/job.h"
#include "core/process/precision.h"

namespace gpserve {

using LogLikelihoodAt = absl::FunctionRef<Slope(const Matrix& w)>;

struct ModeSearch {
  int most_steps = 50;
  double tolerance = 1e-3;         // in nats: stop when a step promises less
  double longest_step = INFINITY;  // in any one coordinate
  Job* job = nullptr;              // if set, stop when its time is up
};

// For rows too many to keep in a SparseProcess, where each step computes the terms afresh.
inline ModeSearch StreamedSearch(double rows, Job& job) {
  return {.most_steps = 8, .tolerance = 1e-6 * rows, .job = &job};
}

// Moves `w` to the maximum of log_likelihood(w) - |w|^2 / 2, which must be concave, and returns
// that height. It is L-BFGS, preconditioned by solving with a guess at the posterior precision.
double FindMode(LogLikelihoodAt log_likelihood, absl::FunctionRef<Matrix(const Matrix&)> solve,
                ModeSearch search, Matrix& w);

inline double FindMode(LogLikelihoodAt log_likelihood, const Precision& guess, ModeSearch search,
                       Matrix& w) {
  return FindMode(log_likelihood, [&](const Matrix& b) { return guess.Solve(b); }, search, w);
}

}  // namespace gpserve
