#include "core/predict/tally.h"

#include <algorithm>
#include <cfloat>

#include "core/math/special.h"

namespace gpserve {
namespace {

double CrpsLevel(size_t i) {
  return (static_cast<double>(i) + 0.5) / DensityTally::Quantiles().size();
}

double Pinball(double y, double quantile, double level) {
  return (y - quantile) * (level - (y < quantile ? 1 : 0));
}

Interval RankOfTarget(const Distribution& distribution, double y, bool censored) {
  return censored ? Interval{distribution.Cdf(y), 1} : distribution.CdfAround(y);
}

double ShareInside(Interval rank, double level) {
  const double inside = std::min(rank.high, (1 + level) / 2) - std::max(rank.low, (1 - level) / 2);
  if (inside < 0) return 0;
  return rank.width() > 0 ? inside / rank.width() : 1;
}

}  // namespace

absl::Status Labelling::TakeCosts(std::optional<double> miss, std::optional<double> alarm) {
  if (!miss && !alarm) return absl::OkStatus();
  const auto is_valid = [](std::optional<double> cost) { return cost > 0 && cost <= 1e100; };
  GPSERVE_RETURN_IF_ERROR(Enforce({
      {!is_valid(miss) || !is_valid(alarm),
       "give the costs of both a miss and a false alarm, as positive numbers"},
      {!positive, "among more than two classes, say which one the costs are for"},
  }));
  costs = {*miss, *alarm};
  // Above this probability, a false alarm is expected to cost less than a miss.
  if (!threshold) threshold = *alarm / (*alarm + *miss);
  return absl::OkStatus();
}

size_t Labelling::Of(std::span<const double> log_probabilities) const {
  const bool decided = threshold && positive;
  if (decided && std::exp(log_probabilities[*positive]) >= *threshold) return *positive;
  size_t best = decided && positive == 0 ? 1 : 0;
  for (size_t c = 1; c < log_probabilities.size(); ++c) {
    if (log_probabilities[c] > log_probabilities[best] && !(decided && c == positive)) best = c;
  }
  return best;
}

ClassTally::ClassTally(const std::vector<std::string>& labels, Labelling labelling, size_t ranked)
    : labels_(labels), labelling_(labelling) {
  constexpr size_t kMostRanked = 32;  // classes
  if (labelling.positive) rankings_.emplace(*labelling.positive, ranked);
  for (size_t c = 0; !labelling.positive && labels.size() <= kMostRanked && c < labels.size(); ++c)
    rankings_.emplace(c, ranked / labels.size());
}

void ClassTally::ScoreRankings(Scores& scores) const {
  Ranking::Areas sums;
  double classes = 0;
  for (const auto& [label, ranking] : rankings_) {
    if (const std::optional<Ranking::Areas> own = ranking.Result()) {
      sums = {sums.auc + own->auc, sums.average_precision + own->average_precision};
      ++classes;
    }
  }
  if (classes == 0) return;
  scores.auc = sums.auc / classes;
  scores.average_precision = sums.average_precision / classes;
}

void ClassTally::ScoreCosts(double rows, Scores& scores) const {
  const size_t positive = *labelling_.positive;
  const Costs costs = *labelling_.costs;
  double total = 0;
  for (const auto& [cell, count] : confusion_) {
    const auto [actual, given] = cell;
    if ((actual == positive) != (given == positive))
      total += count * (actual == positive ? costs.miss : costs.alarm);
  }
  scores.cost = total / rows;
  scores.threshold = labelling_.threshold;
  // Where the scores were rounded, the threshold in use may beat any that the ranking can tell.
  Ranking::Decision best = rankings_.at(positive).Cheapest(costs);
  if (total <= best.cost) best = {*labelling_.threshold, total};
  scores.best_cost = best.cost / rows;
  scores.best_threshold = best.threshold;
}

void ClassTally::ScoreLabels(Scores& scores) const {
  struct Margins {
    double right = 0;
    double actual = 0;
    double given = 0;
  };
  std::map<size_t, Margins> classes;
  for (const auto& [cell, rows] : confusion_) {
    const auto [actual, given] = cell;
    scores.confusion.push_back(
        {labels_[actual], labels_[given], static_cast<size_t>(std::llround(rows))});
    classes[actual].right += actual == given ? rows : 0;
    classes[actual].actual += rows;
    classes[given].given += rows;
  }
  std::erase_if(classes, [&](const auto& entry) {
    return labelling_.positive ? entry.first != labelling_.positive : entry.second.actual == 0;
  });
  double precision = 0;
  double recall = 0;
  for (const auto& [label, each] : classes) {
    precision += each.right / std::max(each.given, DBL_MIN) / static_cast<double>(classes.size());
    recall += each.right / std::max(each.actual, DBL_MIN) / static_cast<double>(classes.size());
  }
  scores.precision = precision;
  scores.recall = recall;
}

void ClassTally::Add(std::span<const double> log_probabilities, size_t label, double count) {
  const auto likeliest =
      static_cast<size_t>(std::ranges::max_element(log_probabilities) - log_probabilities.begin());
  log_loss_ -= count * log_probabilities[label];
  const size_t given = labelling_.Of(log_probabilities);
  right_ += given == label ? count : 0;
  confusion_[{label, given}] += count;
  for (auto& [c, ranking] : rankings_)
    ranking.Add(log_probabilities[c] - std::log(-std::expm1(log_probabilities[c])), c == label,
                count);
  for (size_t c = 0; c < log_probabilities.size(); ++c) {
    brier_ += count * Square(std::exp(log_probabilities[c]) - (c == label ? 1 : 0));
  }
  const size_t watched = labels_.size() == 2 ? labelling_.positive.value_or(1) : likeliest;
  const double probability = std::exp(log_probabilities[watched]);
  Bin& bin = bins_[probability < 1 ? static_cast<size_t>(probability * kBins) : kBins - 1];
  bin.count += count;
  bin.predicted += count * probability;
  bin.observed += watched == label ? count : 0;
}

Scores ClassTally::Means(double rows) const {
  Scores scores;
  scores.log_loss = log_loss_ / rows;
  // Two classes have the same error, which by convention counts once.
  scores.brier = brier_ / rows / (labels_.size() == 2 ? 2 : 1);
  scores.accuracy = right_ / rows;
  ScoreLabels(scores);
  ScoreRankings(scores);
  if (labelling_.costs) ScoreCosts(rows, scores);
  for (size_t i = 0; i < kBins; ++i) {
    const double count = bins_[i].count;
    if (count == 0) continue;
    scores.calibration.push_back({static_cast<double>(i) / kBins,
                                  static_cast<double>(i + 1) / kBins,
                                  static_cast<size_t>(std::llround(count)),
                                  bins_[i].predicted / count, bins_[i].observed / count});
  }
  return scores;
}

DensityTally::Quantiles DensityTally::QuantilesOf(const Distribution& distribution) {
  Quantiles quantiles{};
  for (size_t i = 0; i < quantiles.size(); ++i) quantiles[i] = distribution.Quantile(CrpsLevel(i));
  return quantiles;
}

double DensityTally::Crps(const Quantiles& quantiles, double y) {
  double sum = 0;
  for (size_t i = 0; i < quantiles.size(); ++i) sum += Pinball(y, quantiles[i], CrpsLevel(i));
  return 2 * sum / static_cast<double>(quantiles.size());
}

double DensityTally::Covered(const Distribution& distribution, double y, bool censored,
                             double level) {
  return ShareInside(RankOfTarget(distribution, y, censored), level);
}

DensityTally::DensityTally(const std::vector<double>& levels) {
  for (const double level : levels) pinball_.push_back({level});
}

void DensityTally::Add(const Distribution& distribution, const Quantiles& quantiles, double y,
                       bool censored, double count) {
  constexpr size_t kMostRanked = 1'000'000;
  log_loss_ -= count * distribution.LogScore(y, censored);
  if (durations_ && durations_->size() < kMostRanked)
    durations_->push_back({y, censored, distribution.Quantile(0.5), count});
  censored_ = censored_ || censored;
  const double error = distribution.Mean() - y;
  sum_ += count * error;
  absolute_sum_ += count * std::abs(error);
  root_of_squares_ = std::hypot(root_of_squares_, std::sqrt(count) * error);
  crps_ += count * Crps(quantiles, y);
  for (auto& [level, loss] : pinball_)
    loss += count * Pinball(y, distribution.Quantile(level), level);
  const Interval rank = RankOfTarget(distribution, y, censored);
  for (auto& [level, observed] : coverage_) observed += count * ShareInside(rank, level);
}

Scores DensityTally::Means(double rows) const {
  Scores scores;
  scores.log_loss = log_loss_ / rows;
  if (!censored_) {
    scores.crps = crps_ / rows;
    scores.rmse = root_of_squares_ / std::sqrt(rows);
    scores.mae = absolute_sum_ / rows;
    scores.bias = sum_ / rows;
    for (const auto& [level, loss] : pinball_) scores.pinball.push_back({level, loss / rows});
  }
  if (durations_) scores.concordance = Concordance(*durations_);
  for (const auto& [level, observed] : coverage_)
    scores.coverage.push_back({level, observed / rows});
  return scores;
}

}  // namespace gpserve
