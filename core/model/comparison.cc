#include <algorithm>
#include <cmath>

#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/model/model.h"
#include "core/reading/furniture.h"

namespace gpserve {

Comparison::Comparison(const Model& first, const Model& second)
    : first_(first), second_(second), sums_(std::make_shared<RunningSums>()) {}

void Comparison::Count(double first_score, double second_score) {
  // A value that one model calls impossible must not leave the difference undefined.
  constexpr double kWorstLoss = 1e3;
  if (std::isnan(first_score) || std::isnan(second_score)) return;
  const auto count = static_cast<double>(++means_.rows);
  const double first_gap = std::min(-first_score, kWorstLoss) - means_.first_loss;
  const double second_gap = std::min(-second_score, kWorstLoss) - means_.second_loss;
  means_.first_loss += first_gap / count;
  means_.second_loss += second_gap / count;
  squares_ += Square(second_gap - first_gap) * (count - 1) / count;
}

absl::Status Comparison::Add(const Table& rows) {
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> firsts, first_.LogScores(rows, seen_));
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> seconds, second_.LogScores(rows, seen_));
  GPSERVE_ASSIGN_OR_RETURN(const Table read, first_.Read(rows, seen_));
  if (firsts.empty()) return absl::OkStatus();
  seen_ += rows.rows();
  if (held_back_) Count(held_back_->first, held_back_->second);
  held_back_.reset();
  if (sums_->AddAndCheckLast(read)) held_back_ = {firsts.back(), seconds.back()};
  for (size_t i = 0; i < firsts.size() - (held_back_ ? 1 : 0); ++i) Count(firsts[i], seconds[i]);
  return absl::OkStatus();
}

absl::StatusOr<Difference> Comparison::Result() const {
  if (means_.rows < 2)
    return absl::InvalidArgumentError("a comparison needs two rows or more whose target is known");
  const auto count = static_cast<double>(means_.rows);
  const double reach =
      StudentQuantile(0.975, count - 1) * std::sqrt(squares_ / (count - 1) / count);
  Difference difference = means_;
  difference.low = means_.second_loss - means_.first_loss - reach;
  difference.high = means_.second_loss - means_.first_loss + reach;
  return difference;
}

}  // namespace gpserve
