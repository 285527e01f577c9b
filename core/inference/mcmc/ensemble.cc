#include "core/inference/mcmc/ensemble.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/api/failure.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kLargestGoodRHat = 1.05;
constexpr double kWantedRHat = 1.04;
constexpr double kWantedSampleSize = 100;
constexpr double kMostWork = 8;
constexpr double kHopelessRHat = 100;  // finite, because the summary is stored and printed

// One quantity, with a row for each half of each chain.
Matrix Halves(const std::vector<Matrix>& chains, Index quantity) {
  const Index length = chains.front().rows() / 2;
  Matrix halves(2 * std::ssize(chains), length);
  for (Index row = 0; const Matrix& chain : chains) {
    halves.row(row++) = chain.col(quantity).head(length);
    halves.row(row++) = chain.col(quantity).tail(length);
  }
  return halves;
}

// Ties share their mean rank.
Matrix NormalScores(const Matrix& values) {
  std::vector<double> sorted(values.data(), values.data() + values.size());
  std::ranges::sort(sorted);
  return values.unaryExpr([&](double value) {
    const auto [first, end] = std::ranges::equal_range(sorted, value);
    const auto twice_rank = (first - sorted.begin()) + (end - sorted.begin());
    return NormalQuantile(static_cast<double>(twice_rank) / static_cast<double>(2 * values.size()));
  });
}

struct Mixing {
  double r_hat = kHopelessRHat;
  double effective_size = 1;
};

Mixing Judge(Matrix halves) {
  const Index length = halves.cols();
  const auto total = static_cast<double>(halves.size());
  const Vector means = halves.rowwise().mean();
  halves.colwise() -= means;
  const auto autocovariance = [&](Index lag) {
    return halves.leftCols(length - lag).cwiseProduct(halves.rightCols(length - lag)).sum() / total;
  };
  const double within = halves.squaredNorm() / (total - static_cast<double>(halves.rows()));
  const double between =
      (means.array() - means.mean()).square().sum() / static_cast<double>(halves.rows() - 1);
  const double pooled = autocovariance(0) + between;

  // Geyer's rule: the sums of neighbouring autocorrelations are positive and fall, so the rest is
  // noise.
  const auto correlation = [&](Index lag) {
    return lag == 0 ? 1 : 1 - ((within - autocovariance(lag)) / pooled);
  };
  double time = -1;
  double pair = INFINITY;
  for (Index lag = 0; lag + 1 < length; lag += 2) {
    pair = std::min(pair, correlation(lag) + correlation(lag + 1));
    if (pair <= 0) break;
    time += 2 * pair;
  }
  return {.r_hat = std::min(std::sqrt(pooled / within), kHopelessRHat),
          .effective_size = total / std::max(time, 1.0)};
}

}  // namespace

McmcSummary Diagnose(const std::vector<Matrix>& chains) {
  const Index length = chains.empty() ? 0 : chains.front().rows();
  McmcSummary summary{.chains = chains.size(),
                      .draws = chains.size() * static_cast<size_t>(length),
                      .r_hat = kHopelessRHat};
  if (length < 4 || !std::ranges::all_of(chains, [](const Matrix& c) { return c.allFinite(); })) {
    return summary;
  }
  summary.r_hat = 1;
  summary.effective_sample_size = static_cast<double>(summary.draws);
  for (Index quantity = 0; quantity < chains.front().cols(); ++quantity) {
    const Matrix halves = Halves(chains, quantity);
    if (halves.minCoeff() == halves.maxCoeff()) continue;
    const Mixing mixing = Judge(NormalScores(halves));
    summary.r_hat = std::max(summary.r_hat, mixing.r_hat);
    summary.effective_sample_size = std::min(summary.effective_sample_size, mixing.effective_size);
  }
  summary.converged = summary.r_hat < kLargestGoodRHat;
  return summary;
}

McmcSummary Ensemble::Converge(Index fewest, Job& job) {
  const Job::Stage stage(job, "sampling", 0.95);
  for (Index moves = 0;;) {
    const Index until = moves + std::max<Index>(6, moves / 6);
    do {
      Move();
    } while (++moves < until && job.CanAfford(0));
    Pause();
    const bool in_time = job.CanAfford(0);
    if (moves < fewest && in_time) continue;
    const McmcSummary summary = Diagnose(Traces());
    const bool agree =
        summary.r_hat < kWantedRHat && summary.effective_sample_size > kWantedSampleSize;
    if (agree || (summary.converged && (!in_time || Work(moves) > 1))) return summary;
    if (in_time && Work(moves) < kMostWork) continue;
    throw Failure(absl::FailedPreconditionError(absl::StrFormat(
        "the chains have not converged: R-hat is %.3f, and must be under %.2f; %s, or leave the "
        "inference and the family at "
        "their defaults, which need no chains",
        summary.r_hat, kLargestGoodRHat,
        in_time ? "name a kernel with its length scale and amplitude" : "raise the time budget")));
  }
}

}  // namespace gpserve
