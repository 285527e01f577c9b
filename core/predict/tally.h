#pragma once

#include <array>
#include <span>

#include "core/api/failure.h"
#include "core/distribution/distribution.h"
#include "core/model/model.h"
#include "core/predict/concordance.h"

namespace gpserve {

class ClassTally {
 public:
  void Add(std::span<const double> log_probabilities, size_t label);
  Scores Means(double rows) const;

 private:
  static constexpr size_t kBins = 10;
  double log_loss_ = 0;
  double brier_ = 0;
  double right_ = 0;
  std::array<CalibrationBin, kBins> bins_{};
};

class DensityTally {
 public:
  // Those from which the CRPS is integrated, as twice the mean pinball loss.
  using Quantiles = std::array<double, 100>;
  static Quantiles QuantilesOf(const Distribution& distribution);

  // From now on it keeps the first rows, for their concordance.
  void RankDurations() { durations_.emplace(); }
  void Add(const Distribution& distribution, const Quantiles& quantiles, double y, bool censored);
  Scores Means(double rows) const;

 private:
  double log_loss_ = 0;
  std::optional<double> crps_ = 0;  // until a row is censored
  std::optional<std::vector<RankedDuration>> durations_;
  std::array<Coverage, 4> coverage_ = {{{0.5}, {0.8}, {0.9}, {0.95}}};
};

// Keeps one tally for the model and one for its baseline.
template <typename Tally>
class TallyingEvaluator : public Evaluator {
 public:
  absl::Status Add(const Table& rows) final {
    if (rows.rows() == 0) return absl::OkStatus();
    return Guarded([&] { return Score(rows, scored_ + dropped_); });
  }

  absl::StatusOr<Evaluation> Result() const final {
    if (scored_ == 0) {
      return absl::InvalidArgumentError("no row has a target; send rows whose target is known");
    }
    const auto rows = static_cast<double>(scored_);
    return Evaluation{scored_, dropped_, model_tally_.Means(rows), baseline_tally_.Means(rows)};
  }

 protected:
  // Counts a row, and says whether it has a target.
  bool Count(double target) {
    ++(std::isnan(target) ? dropped_ : scored_);
    return !std::isnan(target);
  }

  Tally model_tally_;
  Tally baseline_tally_;

 private:
  virtual absl::Status Score(const Table& rows, size_t first_row) = 0;

  size_t scored_ = 0;
  size_t dropped_ = 0;
};

}  // namespace gpserve
