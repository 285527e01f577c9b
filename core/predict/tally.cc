#include "core/predict/tally.h"

#include <algorithm>

#include "core/math/special.h"

namespace gpserve {
namespace {

double CrpsLevel(size_t i) {
  return (static_cast<double>(i) + 0.5) / DensityTally::Quantiles().size();
}

}  // namespace

void ClassTally::Add(std::span<const double> log_probabilities, size_t label) {
  const auto likeliest =
      static_cast<size_t>(std::ranges::max_element(log_probabilities) - log_probabilities.begin());
  log_loss_ -= log_probabilities[label];
  right_ += likeliest == label ? 1 : 0;
  for (size_t c = 0; c < log_probabilities.size(); ++c) {
    brier_ += Square(std::exp(log_probabilities[c]) - (c == label ? 1 : 0));
  }
  const size_t watched = log_probabilities.size() == 2 ? 1 : likeliest;
  const double probability = std::exp(log_probabilities[watched]);
  CalibrationBin& bin =
      bins_[probability < 1 ? static_cast<size_t>(probability * kBins) : kBins - 1];
  ++bin.rows;
  bin.predicted += probability;
  bin.observed += watched == label ? 1 : 0;
}

Scores ClassTally::Means(double rows) const {
  Scores scores;
  scores.log_loss = log_loss_ / rows;
  scores.brier = brier_ / rows;
  scores.accuracy = right_ / rows;
  for (size_t i = 0; i < kBins; ++i) {
    const auto count = static_cast<double>(bins_[i].rows);
    if (count == 0) continue;
    scores.calibration.push_back({static_cast<double>(i) / kBins,
                                  static_cast<double>(i + 1) / kBins, bins_[i].rows,
                                  bins_[i].predicted / count, bins_[i].observed / count});
  }
  return scores;
}

DensityTally::Quantiles DensityTally::QuantilesOf(const Distribution& distribution) {
  Quantiles quantiles{};
  for (size_t i = 0; i < quantiles.size(); ++i) quantiles[i] = distribution.Quantile(CrpsLevel(i));
  return quantiles;
}

void DensityTally::Add(const Distribution& distribution, const Quantiles& quantiles, double y,
                       bool censored) {
  constexpr size_t kMostRanked = 1'000'000;
  log_loss_ -= distribution.LogScore(y, censored);
  if (durations_ && durations_->size() < kMostRanked)
    durations_->push_back({y, censored, distribution.Quantile(0.5)});
  if (censored) crps_.reset();
  for (size_t i = 0; crps_ && i < quantiles.size(); ++i) {
    const double pinball = (y - quantiles[i]) * (CrpsLevel(i) - (y < quantiles[i] ? 1 : 0));
    *crps_ += 2 * pinball / static_cast<double>(quantiles.size());
  }
  const Interval rank = censored ? Interval{distribution.Cdf(y), 1} : distribution.CdfAround(y);
  for (auto& [level, observed] : coverage_) {
    const double inside =
        std::min(rank.high, (1 + level) / 2) - std::max(rank.low, (1 - level) / 2);
    if (inside >= 0) observed += rank.width() > 0 ? inside / rank.width() : 1;
  }
}

Scores DensityTally::Means(double rows) const {
  Scores scores;
  scores.log_loss = log_loss_ / rows;
  if (crps_) scores.crps = *crps_ / rows;
  if (durations_) scores.concordance = Concordance(*durations_);
  for (const auto& [level, observed] : coverage_)
    scores.coverage.push_back({level, observed / rows});
  return scores;
}

}  // namespace gpserve
