#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/fit/fit.h"
#include "core/math/random.h"

// Generated data whose truth is known, for the tests and the benchmarks.
namespace gpserve::synthetic {

using Row = std::span<const double>;
using Law = std::function<double(Row x, Random& random)>;

// Columns x1, x2, ... uniform on [-1, 1], and last the target "y", drawn from `distribution`.
std::vector<Column> Generate(size_t rows, size_t predictors, const Law& law, uint64_t seed = 1);

// Returns the value, or throws the error, which fails a test with its message.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

Table TableOf(std::vector<Column> columns);
Fitted FitY(std::vector<Column> columns, const FitOptions& options = {});
Evaluation Evaluate(const Model& model, std::vector<Column> columns);

double Poisson(double rate, Random& random);
// The entropy of a normal, which is the best possible loss on one.
double NormalLoss(double sd);
// The share of the targets, which are the last column, that lie within the 90% intervals.
double Coverage90(const Model& model, std::vector<Column> columns);

// Some laws. Each uses the first one or two predictors; any others are noise.
double TwoClasses(Row x, Random& random);  // 1 with probability TwoClassesTruth
double TwoClassesTruth(Row x);
double ThreeClasses(Row x, Random& random);  // 0, 1 or 2, by noisy sectors of the plane
double Wave(Row x, Random& random);          // sin(3 x1) plus noise with standard deviation 0.2
double Branches(Row x, Random& random);      // +-(1.5 + x1) plus noise with standard deviation 0.2
double TwoBumps(Row x, Random& random);      // N(-2, 0.5^2) or N(2, 0.5^2); needs no predictor

// A sum of thresholds on the first four predictors, from 0 to 3, without noise.
double Rules(Row x);

}  // namespace gpserve::synthetic
