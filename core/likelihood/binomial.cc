#include "core/likelihood/binomial.h"

#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <vector>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kBeyond = 1e-12;  // the chance of more successes than trials, as by a mistake

double Logistic(double log_odds) { return 1 / (1 + std::exp(-std::clamp(log_odds, -25.0, 25.0))); }
double LogBeta(double a, double b) { return LogGamma(a) + LogGamma(b) - LogGamma(a + b); }

}  // namespace

// The beta has the mean and the variance of the chance, by three-point Gauss-Hermite quadrature.
BetaBinomial::BetaBinomial(double trials, MeanAndVariance log_odds, double correlation)
    : trials_(trials) {
  const double reach = std::sqrt(3 * log_odds.variance);
  const Eigen::Array3d chances(Logistic(log_odds.mean - reach), Logistic(log_odds.mean),
                               Logistic(log_odds.mean + reach));
  const Eigen::Array3d weights(1.0 / 6, 2.0 / 3, 1.0 / 6);
  const double mean = (weights * chances).sum();
  const double doubt = (weights * (chances - mean).square()).sum() / (mean * (1 - mean));
  const double size = (1 / std::clamp(std::lerp(doubt, 1.0, correlation), 1e-9, 0.999)) - 1;
  alpha_ = size * mean;
  beta_ = size * (1 - mean);
}

double BetaBinomial::LogProbability(double successes) const {
  const double failures = trials_ - successes;
  if (failures < 0) return std::log(kBeyond);
  return LogBeta(successes + alpha_, failures + beta_) - LogBeta(alpha_, beta_) -
         LogBeta(successes + 1, failures + 1) - std::log1p(trials_);
}

Curve BetaBinomial::CurveOf(const TargetShape& shape) const {
  constexpr double kReach = 30;  // in standard deviations
  constexpr double kKnotsInAnSd = 8;

  const double size = alpha_ + beta_;
  const double mean = trials_ * alpha_ / size;
  const double sd = std::sqrt(mean * (beta_ / size) * (size + trials_) / (size + 1));
  const double low = std::max(std::floor(mean - (kReach * (sd + 1))), 0.0);
  const double high = std::min(std::ceil(mean + (kReach * (sd + 1))), trials_);
  std::vector<double> knots = {shape.Standardise(low - 0.5)};
  std::vector<double> heights = {low > 0 ? kBeyond : 0};
  const auto add = [&](double y, double height) {
    knots.push_back(shape.Standardise(y));
    heights.push_back(std::max(height, kBeyond));
  };
  for (double count = low; count <= high;) {
    // The density may be steep at either end.
    const double stride =
        std::max(std::floor(std::min({sd, count, trials_ - count}) / kKnotsInAnSd), 1.0);
    const double probability = std::exp(LogProbability(count));
    if (stride == 1) add(count - 0.5, probability);
    add(stride == 1 ? count + 0.5 : count, probability);
    count += stride;
  }
  add(high + 0.5, kBeyond);
  add(high + 1, kBeyond);
  return {std::move(knots), std::move(heights), /*tails=*/true, shape.support()};
}

BinomialLikelihood::BinomialLikelihood(const TrainingSet& set) : set_(set) {
  const Vector trials = set.OfContexts(&RowContext::exposure);
  const double successes = set.Mean(set.targets.cwiseMin(trials));
  log_odds_ = std::log(successes / (set.Mean(trials) - successes + 1e-3));
}

Outputs BinomialLikelihood::OutputsAt(const Hyperparameters& hyper) const {
  Outputs outputs = Likelihood::OutputsAt(hyper);
  outputs.offset[0] = log_odds_;
  return outputs;
}

Derivatives BinomialLikelihood::At(Index first, Marginals f) const {
  const Index n = f.variance.size();
  Derivatives at{Vector::Zero(n), Matrix(n, 1), Vector(n)};
  for (Index i = 0; i < n; ++i) {
    const double trials = set_.structure.OfRow(first + i).exposure;
    const double worth = trials / (1 + ((trials - 1) * correlation_));
    const double prior = f.variance[i] + 1e-12;
    // The Gaussian nearest to the tilted distribution, by Newton's method.
    double shift = 0;
    double information = 0;
    for (int step = 0; step < 30; ++step) {
      const double chance = Logistic(f.mean(i, 0) + shift);
      information = worth * chance * (1 - chance);
      const double move =
          ((prior * worth * (std::min(set_.targets[first + i] / trials, 1.0) - chance)) - shift) /
          (1 + (prior * information));
      shift += std::clamp(move, -1.0, 1.0);
      if (Square(move) * (1 + (prior * information)) < 1e-6 * prior) break;
    }
    at.gradient(i, 0) = shift / prior;
    at.curvature[i] = information / (1 + (prior * information));
  }
  return at;
}

Vector BinomialLikelihood::ScoresUnder(double correlation, const Marginals& held_out,
                                       Index rows) const {
  return Vector::NullaryExpr(rows, [&](Index i) {
    return BetaBinomial(set_.structure.OfRow(i).exposure,
                        {held_out.mean(i, 0), held_out.variance[i]}, correlation)
        .LogProbability(set_.targets[i]);
  });
}

void BinomialLikelihood::Adapt(const Marginals& held_out) {
  const Index rows = std::min<Index>(held_out.variance.size(), 1000);
  const auto loss = [&](double log_odds) {
    return -set_.Mean(ScoresUnder(Logistic(log_odds), held_out, rows));
  };
  correlation_ =
      Logistic(boost::math::tools::brent_find_minima(loss, -16.0, 3.0, /*bits=*/6).first);
}

}  // namespace gpserve
