#include "core/insight/two_samples.h"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <map>

#include "core/api/supervisor.h"
#include "core/data/profile.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

// Beyond the training range a score grows as a logarithm, so that a gross fault shows in a few
// effective rows, and yet one outlier does not move the mean of many.
double NormalScoreAmong(const std::vector<float>& sorted, float cell) {
  constexpr double kTail = 0.002;
  constexpr double kFarthest = 10;
  if (cell == ColumnProfile::kBlank || sorted.empty()) return 0;
  const auto [from, to] = std::ranges::equal_range(sorted, cell);
  const auto ranks = static_cast<double>((from - sorted.begin()) + (to - sorted.begin()) + 1);
  const double level = ranks / static_cast<double>(2 * (sorted.size() + 1));
  const double excess = cell - static_cast<double>(std::clamp(cell, sorted.front(), sorted.back()));
  const double sd = ((static_cast<double>(sorted.back()) - sorted.front()) / 5) + 1e-300;
  return NormalQuantile(std::clamp(level, kTail, 1 - kTail)) +
         std::copysign(std::min(std::log1p(std::abs(excess) / sd), kFarthest), excess);
}

// Both tails.
double ChanceOfStudent(double t, double degrees) {
  const double x = degrees / (degrees + Square(t));
  return x >= 0 && x < 1 ? boost::math::ibeta(degrees / 2, 0.5, x) : 1;
}

// A sum of independent likelihood-ratio statistics.
struct LikelihoodRatio {
  void Add(Eigen::ArrayXd then, Eigen::ArrayXd now, ThenAndNow<double> dependence) {
    if (then.sum() == 0 || now.sum() == 0) return;
    then *= std::min(EffectiveRows(then.sum(), dependence.then), 1e6) / then.sum();
    now *= EffectiveRows(now.sum(), dependence.now) / now.sum();
    const double share = now.sum() / (now.sum() + then.sum());
    // The likelihood ratio stays sound where a bin expects next to nothing.
    const auto term = [](double seen, double expected) {
      return seen > 0 ? 2 * seen * std::log(seen / expected) : 0;
    };
    double sum = 0;
    double bins = 0;
    for (Index k = 0; k < then.size(); ++k) {
      const double both = then[k] + now[k];
      sum += term(now[k], share * both) + term(then[k], (1 - share) * both);
      bins += both > 0 ? 1 : 0;
    }
    // Williams' correction, for small samples.
    statistic += sum / (1 + ((bins + 1) / (6 * std::max(std::min(now.sum(), then.sum()), 1.0))));
    degrees += bins - 1;
  }

  double statistic = 0;
  double degrees = 0;
};

// The correlation of two standardized variates.
struct SampleCorrelation {
  SampleCorrelation(const SampleDesign& design, const Vector& u, const Vector& v)
      : r(design.Mean(u.cwiseProduct(v))),
        influence(u.cwiseProduct(v) - (r / 2 * (u.cwiseAbs2() + v.cwiseAbs2()))),
        inflation(design.Mean(influence.cwiseAbs2()) / Square(1.001 - Square(r))),
        rarity(std::max(design.Mean(u.cwiseAbs2().cwiseAbs2()) - 2, 1.0) *
               std::max(design.Mean(v.cwiseAbs2().cwiseAbs2()) - 2, 1.0)) {}

  double r;
  Vector influence;  // of each row on it
  double inflation;  // of its variance, over that for normal variates
  double rarity;     // for indicators of rare things, about how many rows it takes to see both
};

}  // namespace

ColumnVariates ColumnVariates::Of(std::span<const float> then, std::span<const float> now,
                                  bool categorical) {
  constexpr size_t kIndicators = 4;
  const auto variate = [&](const auto& of_cell) {
    Variate values{Vector(then.size()), Vector(now.size())};
    std::ranges::transform(then, values.then.begin(), of_cell);
    std::ranges::transform(now, values.now.begin(), of_cell);
    return values;
  };
  const auto indicator = [&](float value) {
    return variate([&](float cell) { return cell == value ? 1.0 : 0.0; });
  };
  ColumnVariates variates{indicator(ColumnProfile::kBlank)};
  std::vector<float> sorted(then.begin(), then.end());
  std::erase(sorted, ColumnProfile::kBlank);
  if (!categorical) {
    std::ranges::sort(sorted);
    const Variate scores = variate([&](float cell) { return NormalScoreAmong(sorted, cell); });
    variates.values = {scores, {scores.then.cwiseAbs(), scores.now.cwiseAbs()}};
    return variates;
  }
  std::map<float, int> counts;
  for (const float cell : sorted) ++counts[cell];
  // The last category is known from the others.
  while (counts.size() > 1 && variates.values.size() < kIndicators) {
    const auto commonest =
        std::ranges::max_element(counts, {}, &std::pair<const float, int>::second);
    variates.values.push_back(indicator(commonest->first));
    counts.erase(commonest);
  }
  return variates;
}

TwoSamples::TwoSamples(Sample then, Sample now)
    : then_(std::move(then)),
      now_(std::move(now)),
      unmatched_(then_.design.ShareUnmatched(now_.design)) {}

ThenAndNow<double> TwoSamples::Dependence(const Variate& variate) const {
  RowCorrelation then =
      then_.design.Estimate(variate.then, then_.ordered ? variate.then.size() / 2 : 0);
  // At longer lags, a change part of the way through the new rows would pass for dependence.
  RowCorrelation now = now_.design.Estimate(variate.now, now_.ordered ? 1 : 0);
  then.intraclass *= unmatched_;
  now.intraclass *= unmatched_;
  return {std::max(then_.design.MeanOverPairs(then), then_.copies),
          std::max({now_.design.MeanOverPairs(then), now_.design.MeanOverPairs(now), now_.copies})};
}

ThenAndNow<double> TwoSamples::DependenceOfGroups() const {
  const RowCorrelation alike{.intraclass = unmatched_};
  return {then_.design.MeanOverPairs(alike), now_.design.MeanOverPairs(alike)};
}

double TwoSamples::ChanceOfMeans(const Variate& scores, ThenAndNow<double> dependence) const {
  const double then = EffectiveRows(then_.design.rows(), dependence.then);
  const double now = EffectiveRows(now_.design.rows(), dependence.now);
  const double mean = then_.design.Mean(scores.then);
  // Ties lower the variance, but leave the tails as long as a standard normal's.
  const double variance = std::max(then_.design.Mean(scores.then.cwiseAbs2()) - Square(mean), 1.0);
  const double error = std::sqrt(variance * ((1 / then) + (1 / now)));
  // The training rows set the scale, and squares are about half as dependent as values.
  return ChanceOfStudent((now_.design.Mean(scores.now) - mean) / error, 2 * then);
}

// Fisher's z, with the variance that the rows' influences give it.
double TwoSamples::ChanceOfCorrelations(const Variate& u, const Variate& v) const {
  constexpr double kFewestRows = 5;
  const SampleCorrelation then(then_.design, u.then, v.then);
  const SampleCorrelation now(now_.design, u.now, v.now);
  const ThenAndNow<double> dependence = Dependence({then.influence, now.influence});
  const double rows_then = EffectiveRows(then_.design.rows(), dependence.then);
  const double rows_now = EffectiveRows(now_.design.rows(), dependence.now);
  const double rows = std::min(rows_then, rows_now);
  if (!(rows >= kFewestRows * std::max(then.rarity, now.rarity))) return 1;
  // As if one more row disagreed, since a few may all agree by chance.
  const auto z = [&](double r) { return std::atanh(r * (1 - (2 / rows))); };
  const double variance = std::max({then.inflation, now.inflation, 1.0}) *
                          ((1 / (rows_then - 3)) + (1 / (rows_now - 3)));
  return ChanceOfStudent((z(now.r) - z(then.r)) / std::sqrt(variance), 2 * rows);
}

std::vector<TwoSamples::Change> TwoSamples::ChangedPairs(
    const std::vector<std::vector<Variate>>& columns, double least) const {
  constexpr size_t kMostTested = 256;
  std::vector<Variate> variates;
  std::vector<size_t> column_of;
  for (size_t c = 0; c < columns.size(); ++c) {
    for (const auto& [then, now] : columns[c]) {
      Variate standard{then_.design.Standardized(then), now_.design.Standardized(now)};
      if (standard.then.isZero() || standard.now.isZero()) continue;
      variates.push_back(std::move(standard));
      column_of.push_back(c);
    }
  }
  std::vector<Change> changes;  // between variates, until they are tested
  double pairs = 0;
  for (size_t a = 0; a < variates.size(); ++a) {
    for (size_t b = 0; column_of[b] < column_of[a]; ++b, ++pairs) {
      const double size =
          std::abs(now_.design.Mean(variates[a].now.cwiseProduct(variates[b].now)) -
                   then_.design.Mean(variates[a].then.cwiseProduct(variates[b].then)));
      if (size > least) changes.push_back({a, b, size, 1});
    }
  }
  std::ranges::stable_sort(changes, std::greater(), &Change::size);
  changes.resize(std::min(changes.size(), kMostTested));
  for (Change& change : changes) {
    Supervisor::Checkpoint();
    const double chance = ChanceOfCorrelations(variates[change.first], variates[change.second]);
    change = {column_of[change.first], column_of[change.second], change.size,
              std::min(pairs * chance, 1.0)};
  }
  return changes;
}

double ChanceOfHistograms(const Variate& counts, ThenAndNow<double> of_blanks,
                          ThenAndNow<double> of_values) {
  const Index values = counts.then.size() - 1;
  const auto blank_or_not = [&](const Vector& all) {
    return Eigen::Array2d(all.head(values).sum(), all[values]);
  };
  LikelihoodRatio ratio;
  ratio.Add(blank_or_not(counts.then), blank_or_not(counts.now), of_blanks);
  ratio.Add(counts.then.head(values), counts.now.head(values), of_values);
  return ratio.degrees > 0 && ratio.statistic > 0
             ? boost::math::gamma_q(ratio.degrees / 2, std::min(ratio.statistic / 2, 1e4))
             : 1;
}

}  // namespace gpserve
