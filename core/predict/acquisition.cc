#include "core/predict/acquisition.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/predict/conditioning.h"

namespace gpserve {
namespace {

constexpr Index kCandidatesAtOnce = 256;
// Every candidate is scored alone, but only so many are considered together. A large GP has fewer,
// since each costs the square of its anchors.
constexpr size_t kGreedyShortlist = 4096;
constexpr size_t kThompsonShortlist = 2048;
constexpr size_t kShortestList = 256;
constexpr double kWorkOfAShortlist = 1e9;
static_assert(limits::kSuggestions <= kThompsonShortlist / 2);

// Lower is better. A run that was tried comes after any that was not.
std::pair<bool, double> RankOf(const Assessment& run, double merit) {
  return {run.tried, std::isnan(merit) ? INFINITY : -merit};
}

// Takes the best of some candidates that has not been taken.
class Batch {
 public:
  Batch(const std::vector<size_t>& rows, const std::vector<Assessment>& runs)
      : rows_(rows), runs_(runs), left_(Iota<size_t>(rows.size())) {}

  // Returns its place among the runs.
  size_t Take(absl::FunctionRef<double(size_t)> merit_of,
              absl::FunctionRef<double(size_t, double)> score_of) {
    std::vector<std::pair<bool, double>> ranks(left_.size());
    std::ranges::transform(left_, ranks.begin(), [&](size_t i) {
      if (i % kCandidatesAtOnce == 0) Supervisor::Checkpoint();
      return RankOf(runs_[i], merit_of(i));
    });
    const auto best = std::ranges::min_element(ranks);
    const auto place = left_.begin() + (best - ranks.begin());
    const size_t pick = *place;
    left_.erase(place);
    picks_.push_back({rows_[pick], score_of(pick, -best->second), runs_[pick]});
    return pick;
  }

  const std::vector<Pick>& picks() const { return picks_; }

 private:
  const std::vector<size_t>& rows_;
  const std::vector<Assessment>& runs_;
  std::vector<size_t> left_;
  std::vector<Pick> picks_;
};

// Conditions on each pending run and each pick before the next. Each is taken to give its mean,
// which later picks then have to improve on. The pending runs are the last.
void PickGreedily(const std::vector<FloatMatrix>& x, const std::vector<Assessment>& runs,
                  size_t pending, size_t count, Merit merit, Batch& batch) {
  const size_t steps = pending + count - 1;
  std::vector<Conditioning> functions;
  for (size_t k = 0; steps > 0 && k < x.size(); ++k)
    functions.emplace_back(merit.aims[k].objective->Correlate(x[k]), static_cast<Index>(steps));
  const auto narrowed = [&](size_t i) {
    Assessment run = runs[i];
    for (size_t k = 0; k < functions.size(); ++k)
      functions[k].Narrow(static_cast<Index>(i), run.prospects[k]);
    return run;
  };
  const auto take = [&] {
    return batch.Take([&](size_t i) { return merit.Of(narrowed(i)); },
                      [&](size_t i, double own) { return merit.Score(narrowed(i), own); });
  };
  for (size_t step = 0; step < steps; ++step) {
    const size_t pick = step < pending ? runs.size() - pending + step : take();
    for (size_t k = 0; k < functions.size(); ++k) {
      // A search pretends to see no noise, which sends the rest of its batch elsewhere.
      const double noise = merit.rule == Rule::kAuto ? 1 / runs[pick].prospects[k].signal : 0;
      functions[k].Observe(static_cast<Index>(pick), std::max(noise, Conditioning::kResolution));
    }
    if (merit.front) merit.front->Add(narrowed(pick));
  }
  take();
}

// Whether the noise in the runs is large beside the differences between them.
bool SeemNoisy(const std::vector<Assessment>& runs) {
  constexpr double kNoticeableShare = 0.1;  // of their variance
  Matrix means(runs.size(), 1);
  double noise = 0;
  for (Index i = 0; const Assessment& run : runs) {
    const Prospect& own = run.prospects[0];
    means(i++, 0) = own.mean;
    noise += Square(own.sd) / own.signal / static_cast<double>(runs.size());
  }
  return noise > kNoticeableShare * ColumnVariances(means).sum();
}

// Any refit changes what the model believes, and so this.
uint64_t Fingerprint(const std::vector<Assessment>& runs) {
  uint64_t bits = 0;
  for (const Assessment& run : runs) {
    bits = Random::Mix(bits + std::bit_cast<uint64_t>(run.prospects[0].mean));
    bits = Random::Mix(bits + std::bit_cast<uint64_t>(run.prospects[0].sd));
  }
  return bits;
}

void AppendFeatures(const FloatMatrix& more, FloatMatrix& x) {
  x.conservativeResize(x.rows() + more.rows(), Eigen::NoChange);
  x.bottomRows(more.rows()) = more;
}

}  // namespace

Acquisition::Acquisition(std::span<const Aim> aims, const SuggestQuery& query)
    : aims_(aims), query_(query), merit_{aims, query.rule} {
  Encoded x;
  std::vector<TriedRuns> tried;
  for (const Aim& aim : aims) {
    x.push_back(aim.runs);
    pending_.emplace_back(0, aim.runs.cols());
    tried.emplace_back().Add(aim.runs);
  }
  const std::vector<Assessment> runs = Assess(x, Variance::kEstimated);
  if (query.rule == Rule::kEi) merit_.front.emplace(aims, runs);
  // A fit discounts a repeat with the same result as a copy, so it would be suggested again for
  // ever. Only runs at one setting that gave different results show that repeating tells something.
  // A bandit cannot wait for that, so for Thompson's rule it is enough that the model sees noise.
  if (!std::ranges::all_of(tried, &TriedRuns::HasRepeats) &&
      (query.rule != Rule::kThompson || !SeemNoisy(runs)))
    tried_ = std::move(tried);
}

absl::StatusOr<Acquisition::Encoded> Acquisition::Encode(const Table& rows,
                                                         uint64_t first_row) const {
  Encoded x;
  for (const Aim& aim : aims_) {
    GPSERVE_ASSIGN_OR_RETURN(x.emplace_back(), aim.inputs->Encode(rows, first_row));
  }
  return x;
}

absl::Status Acquisition::Await(const Table& pending) {
  GPSERVE_ASSIGN_OR_RETURN(const Encoded x, Encode(pending, 0));
  for (size_t k = 0; k < x.size(); ++k) {
    AppendFeatures(x[k], pending_[k]);
    if (!tried_.empty()) tried_[k].Add(x[k]);
  }
  return absl::OkStatus();
}

std::vector<Assessment> Acquisition::Assess(const Encoded& x, Variance variance) const {
  std::vector<Assessment> runs(static_cast<size_t>(x.front().rows()), {{}, !tried_.empty()});
  for (size_t k = 0; k < x.size(); ++k) {
    ForBlocks(Job::Inline(), x[k].rows(), kCandidatesAtOnce, [&](Index first, Index count) {
      Supervisor::Checkpoint();
      for (Index i = first; const Prospect& prospect :
                            aims_[k].objective->Assess(x[k].middleRows(first, count), variance)) {
        Assessment& run = runs[static_cast<size_t>(i)];
        run.prospects.push_back(prospect);
        run.tried = run.tried && tried_[k].Has(x[k].middleRows(i, 1));
        ++i;
      }
    });
  }
  return runs;
}

absl::StatusOr<std::vector<size_t>> Acquisition::Shortlist(const Table& candidates,
                                                           size_t count) const {
  size_t places = count > 1 || pending_.front().rows() > 0 ? kGreedyShortlist : kShortestList;
  if (query_.rule == Rule::kThompson) places = kThompsonShortlist;
  for (const Aim& aim : aims_) {
    const double anchors = 1 + static_cast<double>(aim.objective->Anchors(aim.runs.topRows(1)));
    places = std::min(places, static_cast<size_t>(kWorkOfAShortlist / Square(anchors)));
  }
  places = std::max({places, kShortestList, 2 * count});
  const size_t rows = candidates.rows();
  if (rows <= places) return Iota<size_t>(rows);

  std::vector<std::pair<std::pair<bool, double>, size_t>> ranking;
  const Supervisor::Loan loan = Supervisor::Borrow(static_cast<double>(rows * sizeof ranking[0]));
  ranking.reserve(rows);
  while (ranking.size() < rows) {
    std::vector<size_t> some(std::min<size_t>(kCandidatesAtOnce, rows - ranking.size()));
    std::iota(some.begin(), some.end(), ranking.size());
    GPSERVE_ASSIGN_OR_RETURN(const Encoded x, Encode(candidates.WithRows(some), some.front()));
    for (const Assessment& run : Assess(x, Variance::kEstimated))
      ranking.emplace_back(RankOf(run, merit_.Of(run)), ranking.size());
  }
  std::ranges::sort(ranking);
  // The best candidates may all crowd round one peak, so half of the places go evenly to the
  // others.
  const size_t top = places / 2;
  std::vector<size_t> shortlist;
  for (size_t i = 0; i < places; ++i)
    shortlist.push_back(
        ranking[i < top ? i : top + ((i - top) * (rows - top) / (places - top))].second);
  return shortlist;
}

absl::StatusOr<Acquisition::Choice> Acquisition::Choose(const Table& candidates,
                                                        size_t count) const {
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<size_t> rows, Shortlist(candidates, count));
  GPSERVE_ASSIGN_OR_RETURN(Encoded x, Encode(candidates.WithRows(rows), 0));
  // Draws are spread out by chance already, so they take no notice of pending rows.
  const bool thompson = query_.rule == Rule::kThompson;
  for (size_t k = 0; !thompson && k < x.size(); ++k) AppendFeatures(pending_[k], x[k]);
  const std::vector<Assessment> runs = Assess(x, Variance::kExact);

  Batch batch(rows, runs);
  if (thompson) {
    Random random(query_.seed != 0 ? query_.seed : Fingerprint(runs));
    const Matrix draws = aims_[0].objective->Correlate(x[0]).Draw(
        static_cast<Index>(count), Conditioning::kResolution, random);
    for (const auto draw : draws.rowwise())
      batch.Take([&](size_t i) { return merit_.At(runs[i], draw[static_cast<Index>(i)]); },
                 [&](size_t i, double own) { return merit_.Score(runs[i], own); });
  } else {
    PickGreedily(x, runs, runs.size() - rows.size(), count, merit_, batch);
  }
  const auto merit_of_mean = [&](size_t i) {
    return std::pair(runs[i].Chance(aims_) >= 0.5, merit_.At(runs[i], 0));
  };
  return Choice{batch.picks(),
                rows[std::ranges::max(Iota<size_t>(rows.size()), {}, merit_of_mean)]};
}

}  // namespace gpserve
