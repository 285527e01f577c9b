#include <algorithm>
#include <cmath>

#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/model/clustered_mean.h"
#include "core/model/model.h"
#include "core/reading/non_data_rows.h"

namespace gpserve {
namespace {

// Two models' values of one score.
class PairedScore {
 public:
  void Add(double first, double second, const RowScore& row) {
    differences_.Add(second - first, row);
    first_mean_ += (first - first_mean_) * row.count / differences_.count();
  }

  double count() const { return differences_.count(); }

  ScoreDifference Result() const {
    const auto [mean, variance, degrees, effective_rows] = differences_.Result();
    const double reach = StudentQuantile(0.975, degrees) * std::sqrt(variance);
    return {first_mean_, first_mean_ + mean, mean - reach, mean + reach, effective_rows};
  }

 private:
  ClusteredMean differences_;
  double first_mean_ = 0;
};

}  // namespace

struct Comparison::Tallies {
  void Add(RowScore first, const RowScore& second) {
    // Perhaps only the second was fitted with counts, a time or groups.
    if (!first.tabulated) first.count = second.count;
    first.tabulated = first.tabulated || second.tabulated;
    if (std::isnan(first.time)) first.time = second.time;
    if (std::isnan(first.group)) first.group = second.group;
    if (std::isnan(first.log_loss) || std::isnan(second.log_loss) || first.count == 0) return;
    log_loss.Add(std::min(first.log_loss, kWorstLoss), std::min(second.log_loss, kWorstLoss),
                 first);
    if (std::isnan(first.crps + second.crps)) crps.reset();
    if (crps) crps->Add(first.crps, second.crps, first);
  }

  PairedScore log_loss;
  std::optional<PairedScore> crps = PairedScore();
  RunningSums sums;
  std::optional<std::pair<RowScore, RowScore>> held_back;  // what may be a last row of sums
};

Comparison::Comparison(const Model& first, const Model& second)
    : first_(first), second_(second), tallies_(std::make_unique<Tallies>()) {}

Comparison::~Comparison() = default;

absl::Status Comparison::Add(const Table& rows) {
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<RowScore> firsts, first_.RowScores(rows, seen_));
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<RowScore> seconds, second_.RowScores(rows, seen_));
  GPSERVE_ASSIGN_OR_RETURN(const Table read, first_.Read(rows, seen_));
  if (firsts.empty()) return absl::OkStatus();
  seen_ += rows.rows();
  auto& held_back = tallies_->held_back;
  if (held_back) tallies_->Add(held_back->first, held_back->second);
  held_back.reset();
  if (tallies_->sums.AddAndCheckLast(read)) held_back = {firsts.back(), seconds.back()};
  for (size_t i = 0; i < firsts.size() - (held_back ? 1 : 0); ++i)
    tallies_->Add(firsts[i], seconds[i]);
  return absl::OkStatus();
}

absl::StatusOr<Difference> Comparison::Result() const {
  const double count = tallies_->log_loss.count();
  if (count < 2)
    return absl::InvalidArgumentError("a comparison needs two rows or more whose target is known");
  Difference difference{tallies_->log_loss.Result(), static_cast<size_t>(std::llround(count))};
  if (tallies_->crps) difference.crps = tallies_->crps->Result();
  return difference;
}

}  // namespace gpserve
