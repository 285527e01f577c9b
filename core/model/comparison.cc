#include <algorithm>
#include <cmath>

#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/model/model.h"
#include "core/reading/non_data_rows.h"

namespace gpserve {

Comparison::Comparison(const Model& first, const Model& second)
    : first_(first), second_(second), sums_(std::make_shared<RunningSums>()) {}

void Comparison::Tally(Row row) {
  // A value that one model calls impossible must not leave the difference undefined.
  constexpr double kWorstLoss = 1e3;
  if (std::isnan(row.first_score) || std::isnan(row.second_score) || row.count == 0) return;
  observations_ += row.count;
  const double share = row.count / observations_;
  const double first_gap = std::min(-row.first_score, kWorstLoss) - means_.first_loss;
  const double second_gap = std::min(-row.second_score, kWorstLoss) - means_.second_loss;
  means_.first_loss += share * first_gap;
  means_.second_loss += share * second_gap;
  squares_ += Square(second_gap - first_gap) * row.count * (1 - share);
}

absl::Status Comparison::Add(const Table& rows) {
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> firsts, first_.LogScores(rows, seen_));
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> seconds, second_.LogScores(rows, seen_));
  GPSERVE_ASSIGN_OR_RETURN(const Table read, first_.Read(rows, seen_));
  GPSERVE_ASSIGN_OR_RETURN(std::vector<double> counts, first_.Counts(rows, seen_));
  // Perhaps only the second was fitted with counts.
  if (std::ranges::all_of(counts, [](double count) { return count == 1; })) {
    GPSERVE_ASSIGN_OR_RETURN(counts, second_.Counts(rows, seen_));
  }
  if (firsts.empty()) return absl::OkStatus();
  seen_ += rows.rows();
  if (held_back_) Tally(*held_back_);
  held_back_.reset();
  if (sums_->AddAndCheckLast(read)) held_back_ = {firsts.back(), seconds.back(), counts.back()};
  for (size_t i = 0; i < firsts.size() - (held_back_ ? 1 : 0); ++i)
    Tally({firsts[i], seconds[i], counts[i]});
  return absl::OkStatus();
}

absl::StatusOr<Difference> Comparison::Result() const {
  if (observations_ < 2)
    return absl::InvalidArgumentError("a comparison needs two rows or more whose target is known");
  const double count = observations_;
  const double reach =
      StudentQuantile(0.975, count - 1) * std::sqrt(squares_ / (count - 1) / count);
  Difference difference = means_;
  difference.rows = static_cast<size_t>(std::llround(count));
  difference.low = means_.second_loss - means_.first_loss - reach;
  difference.high = means_.second_loss - means_.first_loss + reach;
  return difference;
}

}  // namespace gpserve
