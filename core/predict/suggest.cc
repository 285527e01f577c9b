#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/api/failure.h"
#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/predict/objective.h"

namespace gpserve {
namespace {

constexpr Index kBlock = 256;
// Every candidate is scored alone, but only this many are considered together.
constexpr size_t kGreedyShortlist = 4096;
constexpr size_t kThompsonShortlist = 2048;
static_assert(limits::kSuggestions <= kThompsonShortlist / 2);

constexpr double kOptimism = 2;  // in standard deviations
// A classifier's correlations are in single precision, and say nothing below this.
constexpr double kResolution = 1e-4;

// Scores a candidate by the query's goal and rule. A higher merit is better.
class Judge {
 public:
  Judge(const Objective& objective, const SuggestQuery& query, const std::vector<Prospect>& all)
      : objective_(objective),
        query_(query),
        direction_(query.goal == Goal::kMinimize ? -1 : 1),
        best_(std::ranges::max(all, {}, [&](const Prospect& p) {
                return direction_ * p.mean;
              }).mean) {}

  // `doubt` is the share of the candidate's variance that earlier picks have left.
  double Merit(const Prospect& prospect, double doubt) const {
    if (query_.goal == Goal::kLearn) {
      return static_cast<double>(objective_.functions()) * std::log1p(doubt * prospect.signal) / 2;
    }
    if (query_.rule != Rule::kEi) return MeritAt(prospect, kOptimism * std::sqrt(doubt));
    return objective_.Improvement(prospect.mean, prospect.sd * std::sqrt(doubt), best_, direction_);
  }

  // That of a level this many standard deviations better than the mean.
  double MeritAt(const Prospect& prospect, double z) const {
    return (direction_ * prospect.mean) + (z * prospect.sd);
  }

  double Score(double merit) const {
    const bool is_level = query_.rule == Rule::kUcb || query_.rule == Rule::kThompson;
    return is_level ? objective_.Value(direction_ * merit) : merit;
  }

  // The noise that a pick is taken to be seen with, as a share of its variance. A search pretends
  // to see none, which sends the rest of its batch elsewhere.
  double Noise(const Prospect& prospect) const {
    return std::max(query_.goal == Goal::kLearn ? 1 / prospect.signal : 0, kResolution);
  }

 private:
  const Objective& objective_;
  const SuggestQuery& query_;
  double direction_;
  double best_;  // the level to improve on
};

// The candidates that are considered together, in order of merit.
struct Shortlist {
  std::vector<Index> rows;
  std::vector<Prospect> prospects;

  Index size() const { return std::ssize(rows); }
  const Prospect& operator[](Index i) const { return prospects[static_cast<size_t>(i)]; }
  size_t RowNumber(Index i) const { return static_cast<size_t>(rows[static_cast<size_t>(i)]) + 1; }
};

// The best candidates may all crowd round one peak, so half of the places go evenly to the others.
Shortlist DrawUp(const std::vector<Prospect>& all, const Judge& judge, size_t places) {
  std::vector<std::pair<double, size_t>> ranking(all.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const double merit = judge.Merit(all[i], 1);
    ranking[i] = {std::isnan(merit) ? INFINITY : -merit, i};
  }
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
      : shortlist_(shortlist), judge_(judge), left_(shortlist.rows.size()) {
    std::iota(left_.begin(), left_.end(), 0);
  }

  Index Take(absl::FunctionRef<double(Index)> merit_of) {
    std::vector<double> merits(left_.size());
    std::ranges::transform(left_, merits.begin(), merit_of);
    const auto best = std::ranges::max_element(merits);
    const auto place = left_.begin() + (best - merits.begin());
    const Index pick = *place;
    left_.erase(place);
    picks_.push_back({shortlist_.RowNumber(pick), judge_.Score(*best)});
    return pick;
  }

  const std::vector<Suggestion>& picks() const { return picks_; }

 private:
  const Shortlist& shortlist_;
  const Judge& judge_;
  std::vector<Index> left_;
  std::vector<Suggestion> picks_;
};

// Conditions on each pick before the next, one row of a Cholesky factor at a time.
void PickGreedily(const Shortlist& shortlist, const Correlation& correlation, const Judge& judge,
                  Index count, Batch& batch) {
  Eigen::RowVectorXd doubt = Eigen::RowVectorXd::Ones(shortlist.size());
  Matrix factor(count, shortlist.size());
  for (Index k = 0; k < count; ++k) {
    const Index pick = batch.Take([&](Index i) { return judge.Merit(shortlist[i], doubt[i]); });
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

// Any refit changes what the model believes, and so this.
uint64_t Fingerprint(const Shortlist& shortlist) {
  uint64_t bits = 0;
  for (const Prospect& prospect : shortlist.prospects) {
    bits = Random::Mix(bits + std::bit_cast<uint64_t>(prospect.mean));
    bits = Random::Mix(bits + std::bit_cast<uint64_t>(prospect.sd));
  }
  return bits;
}

std::vector<Suggestion> Acquire(const Objective& objective, Features x, const SuggestQuery& query) {
  std::vector<Prospect> all;
  all.reserve(static_cast<size_t>(x.rows()));
  for (Index first = 0; first < x.rows(); first += kBlock) {
    const auto more = objective.Assess(x.middleRows(first, std::min(kBlock, x.rows() - first)));
    all.insert(all.end(), more.begin(), more.end());
  }
  const Judge judge(objective, query, all);
  const bool thompson = query.rule == Rule::kThompson;
  const size_t greedy_places = query.count > 1 ? kGreedyShortlist : 1;
  const Shortlist shortlist = DrawUp(all, judge, thompson ? kThompsonShortlist : greedy_places);
  const Correlation correlation =
      objective.Correlate(FloatMatrix(x(shortlist.rows, Eigen::seqN(0, x.cols()))));

  const auto count = static_cast<Index>(query.count);
  Batch batch(shortlist, judge);
  if (thompson) {
    Random random(query.seed != 0 ? query.seed : Fingerprint(shortlist));
    const Matrix draws = correlation.Draw(count, kResolution, random);
    for (Index k = 0; k < count; ++k) {
      batch.Take([&](Index i) { return judge.MeritAt(shortlist[i], draws(k, i)); });
    }
  } else {
    PickGreedily(shortlist, correlation, judge, count, batch);
  }
  return batch.picks();
}

// Checks the query, and fills in its automatic choices.
absl::StatusOr<SuggestQuery> Resolve(SuggestQuery query, size_t candidates) {
  GPSERVE_RETURN_IF_ERROR(CheckLimit("candidates", candidates, limits::kCandidates));
  GPSERVE_RETURN_IF_ERROR(CheckLimit("suggestions", query.count, limits::kSuggestions));
  if (query.goal == Goal::kAuto) query.goal = Goal::kLearn;
  if (IsSearch(query.goal) && query.rule == Rule::kAuto) query.rule = Rule::kEi;
  if (!IsSearch(query.goal) && (query.rule != Rule::kAuto || !query.label.empty())) {
    return absl::InvalidArgumentError(
        "rule and label are only for the goals maximize and minimize, not for the goal learn");
  }
  if (candidates == 0) {
    return absl::InvalidArgumentError("there are no candidates; give the rows to choose from");
  }
  query.count = std::max<size_t>(query.count, 1);
  if (query.count > candidates) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "count is %d but there are only %d candidates; a batch holds each at most once",
        query.count, candidates));
  }
  return query;
}

}  // namespace

absl::Status NoPredictors() {
  return absl::FailedPreconditionError(
      "this model uses no predictors, so all candidates are alike to it; fit it again on rows "
      "whose predictors differ");
}

absl::StatusOr<SuggestAnswer> SuggestFrom(const Objective& objective, const InputSpace& inputs,
                                          const Table& candidates, const SuggestQuery& asked) {
  return Guarded([&]() -> absl::StatusOr<SuggestAnswer> {
    GPSERVE_ASSIGN_OR_RETURN(const SuggestQuery query, Resolve(asked, candidates.rows()));
    GPSERVE_ASSIGN_OR_RETURN(const FloatMatrix x, inputs.Encode(candidates, 0));
    return SuggestAnswer{Acquire(objective, x, query), query.goal, query.rule};
  });
}

}  // namespace gpserve
