#include "core/predict/acquisition.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/api/limits.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr Index kCandidatesAtOnce = 256;
// Every candidate is scored alone, but only this many are considered together.
constexpr size_t kGreedyShortlist = 4096;
constexpr size_t kThompsonShortlist = 2048;
static_assert(limits::kSuggestions <= kThompsonShortlist / 2);
constexpr double kOptimism = 2;  // in standard deviations
// A classifier's correlations are in single precision, and say nothing below this.
constexpr double kResolution = 1e-4;
constexpr float kSameRun = 1e-3F;  // the distance, summed over the features

// Scores a candidate by the query's goal and rule. A higher merit is better.
struct Judge {
  const Objective& objective;
  const SuggestQuery& query;
  double direction;
  double best;  // the level to improve on

  // `doubt` is the share of the candidate's variance that earlier picks have left.
  double Merit(const Prospect& prospect, double doubt) const {
    if (query.goal == Goal::kLearn)
      return static_cast<double>(objective.functions()) * std::log1p(doubt * prospect.signal) / 2;
    if (query.rule != Rule::kEi) return MeritAt(prospect, kOptimism * std::sqrt(doubt));
    return objective.Improvement(prospect.mean, prospect.sd * std::sqrt(doubt), best, direction);
  }

  // That of a level this many standard deviations better than the mean.
  double MeritAt(const Prospect& prospect, double z) const {
    return (direction * prospect.mean) + (z * prospect.sd);
  }

  double Score(double merit) const {
    const bool is_level = query.rule == Rule::kUcb || query.rule == Rule::kThompson;
    return is_level ? objective.Value(direction * merit) : merit;
  }

  // The noise that a pick is taken to be seen with, as a share of its variance. A search pretends
  // to see none, which sends the rest of its batch elsewhere.
  double Noise(const Prospect& prospect) const {
    return std::max(query.goal == Goal::kLearn ? 1 / prospect.signal : 0, kResolution);
  }
};

// The candidates that are considered together, in order of merit, and after them any pending rows.
struct Shortlist {
  std::vector<Index> rows;
  std::vector<Prospect> prospects;

  Index size() const { return std::ssize(prospects); }
  const Prospect& operator[](Index i) const { return prospects[static_cast<size_t>(i)]; }
  size_t RowNumber(Index i) const { return static_cast<size_t>(rows[static_cast<size_t>(i)]) + 1; }
};

// Lower is better. A run that was tried comes after any that was not.
std::pair<bool, double> RankOf(const Prospect& prospect, double merit) {
  return {prospect.tried, std::isnan(merit) ? INFINITY : -merit};
}

// The best candidates may all crowd round one peak, so half of the places go evenly to the others.
Shortlist DrawUp(const std::vector<Prospect>& all, const Judge& judge, size_t places) {
  std::vector<std::pair<std::pair<bool, double>, size_t>> ranking(all.size());
  for (size_t i = 0; i < all.size(); ++i) ranking[i] = {RankOf(all[i], judge.Merit(all[i], 1)), i};
  std::ranges::sort(ranking);
  places = std::min(places, all.size());
  const size_t top = places / 2;
  Shortlist shortlist;
  for (size_t i = 0; i < places; ++i) {
    const size_t rank = i < top ? i : top + ((i - top) * (all.size() - top) / (places - top));
    shortlist.rows.push_back(static_cast<Index>(ranking[rank].second));
    shortlist.prospects.push_back(all[ranking[rank].second]);
  }
  return shortlist;
}

// Takes the best candidate that has not been taken.
class Batch {
 public:
  Batch(const Shortlist& shortlist, const Judge& judge)
      : shortlist_(shortlist), judge_(judge), left_(Iota(shortlist.rows.size())) {}

  Index Take(absl::FunctionRef<double(Index)> merit_of) {
    std::vector<std::pair<bool, double>> ranks(left_.size());
    std::ranges::transform(left_, ranks.begin(),
                           [&](Index i) { return RankOf(shortlist_[i], merit_of(i)); });
    const auto best = std::ranges::min_element(ranks);
    const auto place = left_.begin() + (best - ranks.begin());
    const Index pick = *place;
    left_.erase(place);
    picks_.push_back({shortlist_.RowNumber(pick), judge_.Score(-best->second)});
    return pick;
  }

  const std::vector<Suggestion>& picks() const { return picks_; }

 private:
  const Shortlist& shortlist_;
  const Judge& judge_;
  std::vector<Index> left_;
  std::vector<Suggestion> picks_;
};

// Conditions on each pending row and each pick before the next, one row of a Cholesky factor at a
// time. Each is taken to give its mean, which later picks then have to improve on.
void PickGreedily(const Shortlist& shortlist, const Correlation& correlation, Judge& judge,
                  Index count, Batch& batch) {
  const Index pending = shortlist.size() - std::ssize(shortlist.rows);
  Eigen::RowVectorXd doubt = Eigen::RowVectorXd::Ones(shortlist.size());
  const Supervisor::Loan loan =
      Supervisor::Borrow(8.0 * static_cast<double>((pending + count) * shortlist.size()));
  Matrix factor(pending + count, shortlist.size());
  for (Index k = 0; k < factor.rows(); ++k) {
    const Index pick =
        k < pending ? std::ssize(shortlist.rows) + k
                    : batch.Take([&](Index i) { return judge.Merit(shortlist[i], doubt[i]); });
    judge.best = judge.direction *
                 std::max(judge.direction * judge.best, judge.direction * shortlist[pick].mean);
    const Eigen::RowVectorXd of_pick = factor.col(pick).head(k);
    const Eigen::RowVectorXd shared = correlation.Block(pick, 1) - (of_pick * factor.topRows(k));
    // Rounding must not explain more doubt than there is.
    const Eigen::RowVectorXd most = doubt.cwiseSqrt();
    factor.row(k) = (shared / std::sqrt(doubt[pick] + judge.Noise(shortlist[pick])))
                        .cwiseMin(most)
                        .cwiseMax(-most);
    doubt = (doubt - factor.row(k).cwiseAbs2()).cwiseMax(Square(kResolution));
  }
}

// Whether the noise in the runs is large beside the differences between them.
bool SeemNoisy(const std::vector<Prospect>& runs) {
  constexpr double kNoticeableShare = 0.1;  // of their variance
  Matrix means(runs.size(), 1);
  double noise = 0;
  for (Index i = 0; const Prospect& run : runs) {
    means(i++, 0) = run.mean;
    noise += Square(run.sd) / run.signal / static_cast<double>(runs.size());
  }
  return noise > kNoticeableShare * ColumnVariances(means).sum();
}

// Any refit changes what the model believes, and so this.
uint64_t Fingerprint(const Shortlist& shortlist) {
  uint64_t bits = 0;
  for (const Prospect& prospect : shortlist.prospects) {
    bits = Random::Mix(bits + std::bit_cast<uint64_t>(prospect.mean));
    bits = Random::Mix(bits + std::bit_cast<uint64_t>(prospect.sd));
  }
  return bits;
}

}  // namespace

Acquisition::Acquisition(const Objective& objective, const SuggestQuery& query, Features runs)
    : objective_(objective), query_(query), pending_(0, runs.cols()) {
  if (query.rule == Rule::kEi) {
    for (const Prospect& run : Assess(runs)) best_ = std::max(best_, direction() * run.mean);
  }
  Remember(runs);
  // A fit discounts a repeat with the same result as a copy, so it would be suggested again for
  // ever. Only runs at one setting that gave different results show that repeating tells something.
  const bool replicated = std::ranges::adjacent_find(tried_, [](const auto& a, const auto& b) {
                            return a.second == b.second;
                          }) != tried_.end();
  // A bandit cannot wait for that, so for Thompson's rule it is enough that the model sees noise.
  avoids_repeats_ = !replicated && (query.rule != Rule::kThompson || !SeemNoisy(Assess(runs)));
}

void Acquisition::Remember(Features rows) {
  for (Index i = 0; i < rows.rows(); ++i) tried_.emplace_back(rows.row(i).sum(), rows.row(i));
  std::ranges::stable_sort(tried_, {}, [](const auto& run) { return run.first; });
}

void Acquisition::Await(Features pending) {
  pending_.conservativeResize(pending_.rows() + pending.rows(), Eigen::NoChange);
  pending_.bottomRows(pending.rows()) = pending;
  Remember(pending);
}

bool Acquisition::IsTried(Features row) const {
  const float sum = row.sum();
  auto run = std::ranges::lower_bound(tried_, sum - kSameRun, {},
                                      [](const auto& each) { return each.first; });
  for (; run != tried_.end() && run->first <= sum + kSameRun; ++run) {
    if ((run->second - row).lpNorm<1>() < kSameRun) return true;
  }
  return false;
}

std::vector<Prospect> Acquisition::Assess(Features x) const {
  std::vector<Prospect> all;
  all.reserve(static_cast<size_t>(x.rows()));
  ForBlocks(Job::Inline(), x.rows(), kCandidatesAtOnce, [&](Index first, Index count) {
    std::ranges::copy(objective_.Assess(x.middleRows(first, count)), std::back_inserter(all));
  });
  for (Index i = 0; avoids_repeats_ && i < x.rows(); ++i)
    all[static_cast<size_t>(i)].tried = IsTried(x.middleRows(i, 1));
  return all;
}

Expectation Acquisition::Expect(const Prospect& prospect) const {
  return {objective_.Value(prospect.mean), (objective_.Value(prospect.mean + prospect.sd) -
                                            objective_.Value(prospect.mean - prospect.sd)) /
                                               2};
}

Acquisition::Picks Acquisition::Choose(Features candidates, size_t count) const {
  const auto features_of = [&](const std::vector<Index>& rows) -> FloatMatrix {
    return candidates(rows, Eigen::seqN(0, candidates.cols()));
  };
  return Choose(Assess(candidates), features_of, count);
}

Acquisition::Picks Acquisition::Choose(std::vector<Prospect> all, FeaturesOf features_of,
                                       size_t count) const {
  Judge judge{objective_, query_, direction(), direction() * best_};
  const bool thompson = query_.rule == Rule::kThompson;
  const size_t greedy_places = count > 1 || pending_.rows() > 0 ? kGreedyShortlist : 1;
  Shortlist shortlist = DrawUp(all, judge, thompson ? kThompsonShortlist : greedy_places);
  // Draws are spread out by chance already, so they take no notice of pending rows.
  const Features pending = pending_.topRows(thompson ? 0 : pending_.rows());
  FloatMatrix x(shortlist.size() + pending.rows(), pending.cols());
  x << features_of(shortlist.rows), pending;
  std::ranges::copy(Assess(pending), std::back_inserter(shortlist.prospects));
  const Correlation correlation = objective_.Correlate(x);

  Batch batch(shortlist, judge);
  if (thompson) {
    Random random(query_.seed != 0 ? query_.seed : Fingerprint(shortlist));
    const Matrix draws = correlation.Draw(static_cast<Index>(count), kResolution, random);
    for (const auto draw : draws.rowwise())
      batch.Take([&](Index i) { return judge.MeritAt(shortlist[i], draw[i]); });
  } else {
    PickGreedily(shortlist, correlation, judge, static_cast<Index>(count), batch);
  }
  return {batch.picks(), std::move(all)};
}

}  // namespace gpserve
