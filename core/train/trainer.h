#pragma once

#include <memory>
#include <variant>

#include "absl/functional/function_ref.h"
#include "core/kernel/hyperparameters.h"
#include "core/process/local_process.h"
#include "core/train/context.h"

// What the fits of all GPs share: the prior on the kernel, and the choice of how many anchors.
namespace gpserve {

struct KernelBeliefs {
  Trend trend = Trend::kNone;
  Hyperparameters::Prior amplitude = {0, 2, -5, 5};
  // What the adaptive kernel starts from. A function seen through little noise shows its fine
  // roughness, which only a Matern order can match; for the others the rounded family scores
  // better.
  Profile adaptive = {Profile::Family::kRounded, 1};
  double smoothness_spread = 2;
  double offset_spread = 2;
  // If positive, a feature whose range is wider than this starts with a length longer in
  // proportion.
  double widest_range = 0;
};

// The prior on a kernel, with whatever the options fix.
Hyperparameters KernelPrior(const TrainingSet& set, const FitOptions& options,
                            KernelBeliefs beliefs);

// Anchors for the first rows of the set, as many as there are `weights`, within the options' limit.
FloatMatrix AnchorsFor(const TrainingSet& set, const Vector& weights, const Hyperparameters& hyper,
                       Index count, FitContext context);

// What a GP is computed on: anchors, neighbourhoods, or all its rows at once, which is exact.
struct AllRows {};
using Layout = std::variant<FloatMatrix, Neighbourhoods, AllRows>;

// As AnchorsFor, unless the exact GP on those rows would cost no more.
Layout AnchorsUnlessExact(const TrainingSet& set, const Vector& weights,
                          const Hyperparameters& hyper, Index count, FitContext context);

// The layout and the rows must outlive the process.
std::unique_ptr<Process> ProcessOn(const Layout& layout, const Covariance& covariance,
                                   Arithmetic arithmetic, Features x, Job& job);

// `signal` is the variance of the fitted function over the rows, as a ratio to what one row can
// tell apart. It decides how much say this GP has in the relevance of a model with several.
Report DescribeKernel(const TrainingSet& set, const Covariance& covariance, Index anchors,
                      double signal);

// The variance of each column of `values`.
Vector ColumnVariances(const Matrix& values);

// The profile that a kernel names. That of the adaptive one is the caller's.
Profile ProfileOf(Kernel kernel, Profile adaptive);

// What a fit on some number of anchors achieved.
struct Rung {
  double held_out = 0;  // the mean log score
  // The most that more anchors could add to it, judged by the variance that the basis misses.
  double missed = 0;
};

// Calls fit(anchors) with more each time, for as long as that pays and the budget allows.
// Small sets go straight to the exact GP. `last_score` is that of a smaller fit, if there was one.
void GrowAnchors(Index first, Index rows, FitContext context, absl::FunctionRef<Rung(Index)> fit,
                 double last_score = -INFINITY);

}  // namespace gpserve
