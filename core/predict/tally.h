#pragma once

#include <array>
#include <cmath>
#include <span>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/data/row_context.h"
#include "core/distribution/distribution.h"
#include "core/model/model.h"
#include "core/predict/concordance.h"
#include "core/predict/ranking.h"

namespace gpserve {

// How probabilities become a label.
struct Labelling {
  std::optional<size_t> positive = {};
  std::optional<double> threshold = {};  // of that class
  std::optional<Costs> costs = {};

  // Takes both or neither. They give the threshold, unless there is one.
  absl::Status TakeCosts(std::optional<double> miss, std::optional<double> alarm);
  size_t Of(std::span<const double> log_probabilities) const;
};

class ClassTally {
 public:
  // The labels must outlive it. Its rankings hold so many scores in all.
  ClassTally(const std::vector<std::string>& labels, Labelling labelling, size_t ranked);

  void Add(std::span<const double> log_probabilities, size_t label, double count);
  // About what it holds.
  size_t bytes() const {
    size_t entries = confusion_.size();
    for (const auto& [label, ranking] : rankings_) entries += ranking.size();
    return 64 * entries;
  }
  Scores Means(double rows) const;

 private:
  void ScoreLabels(Scores& scores) const;
  void ScoreRankings(Scores& scores) const;
  void ScoreCosts(double rows, Scores& scores) const;

  const std::vector<std::string>& labels_;
  Labelling labelling_;
  std::map<size_t, Ranking> rankings_;                     // by class
  std::map<std::pair<size_t, size_t>, double> confusion_;  // by the class, and the label given
  static constexpr size_t kBins = 10;
  double log_loss_ = 0;
  double brier_ = 0;
  double right_ = 0;
  struct Bin {
    double count = 0;
    double predicted = 0;
    double observed = 0;
  };
  std::array<Bin, kBins> bins_{};
};

class DensityTally {
 public:
  // Those from which the CRPS is integrated, as twice the mean pinball loss.
  using Quantiles = std::array<double, 100>;
  static Quantiles QuantilesOf(const Distribution& distribution);

  static double Crps(const Quantiles& quantiles, double y);
  // The share of y that the central interval of this probability holds.
  static double Covered(const Distribution& distribution, double y, bool censored, double level);

  // It has the pinball loss at each of these levels.
  explicit DensityTally(const std::vector<double>& levels);

  // From now on it keeps the first rows, for their concordance.
  void RankDurations() { durations_.emplace(); }
  void Add(const Distribution& distribution, const Quantiles& quantiles, double y, bool censored,
           double count);
  size_t bytes() const {
    return (pinball_.size() * sizeof(PinballLoss)) +
           (durations_ ? 2 * durations_->size() * sizeof(RankedDuration) : 0);
  }
  Scores Means(double rows) const;

 private:
  double log_loss_ = 0;
  bool censored_ = false;  // whether any row was
  double crps_ = 0;
  std::vector<PinballLoss> pinball_;
  // Of the errors of the means.
  double sum_ = 0;
  double absolute_sum_ = 0;
  double root_of_squares_ = 0;  // whose sum could overflow
  std::optional<std::vector<RankedDuration>> durations_;
  std::array<Coverage, 4> coverage_ = {{{0.5}, {0.8}, {0.9}, {0.95}}};
};

// Keeps one tally for the model and one for its baseline.
template <typename Tally>
class TallyingEvaluator : public Evaluator {
 public:
  absl::Status Add(const Table& rows) final {
    if (rows.rows() == 0) return absl::OkStatus();
    return Guarded([&]() -> absl::Status {
      first_row_ = seen_;
      GPSERVE_ASSIGN_OR_RETURN(counts_, reader_.ReadCounts(rows, first_row_));
      absl::Status status = Score(rows, first_row_);
      loan_.reset();
      loan_ =
          Supervisor::Borrow(static_cast<double>(model_tally_.bytes() + baseline_tally_.bytes()));
      return status;
    });
  }

  absl::StatusOr<Evaluation> Result() const override {
    if (scored_ == 0) {
      return absl::InvalidArgumentError("no row has a target; send rows whose target is known");
    }
    return Evaluation{static_cast<size_t>(std::llround(scored_)), dropped_,
                      model_tally_.Means(scored_), baseline_tally_.Means(scored_)};
  }

 protected:
  // The reader must outlive it.
  TallyingEvaluator(const RowContextReader& reader, Tally of_model, Tally of_baseline)
      : model_tally_(std::move(of_model)),
        baseline_tally_(std::move(of_baseline)),
        reader_(reader) {}

  // Moves on to the next row. Returns how many observations of the target it stands for.
  double Count(double target) {
    const double count = counts_[seen_++ - first_row_];
    dropped_ += std::isnan(target) ? 1 : 0;
    if (std::isnan(target)) return 0;
    scored_ += count;
    return count;
  }

  Tally model_tally_;
  Tally baseline_tally_;

 private:
  virtual absl::Status Score(const Table& rows, size_t first_row) = 0;

  Supervisor::Loan loan_;
  const RowContextReader& reader_;
  std::vector<double> counts_;  // of the rows from `first_row_` on
  size_t first_row_ = 0;
  size_t seen_ = 0;
  double scored_ = 0;
  size_t dropped_ = 0;
};

}  // namespace gpserve
