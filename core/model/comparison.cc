#include <algorithm>
#include <cmath>

#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/model/model.h"

namespace gpserve {

absl::Status Comparison::Add(const Table& rows) {
  // A value that one model calls impossible must not leave the difference undefined.
  constexpr double kWorstLoss = 1e3;
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> firsts, first_.LogScores(rows, seen_));
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> seconds, second_.LogScores(rows, seen_));
  seen_ += rows.rows();
  for (size_t i = 0; i < firsts.size(); ++i) {
    if (std::isnan(firsts[i]) || std::isnan(seconds[i])) continue;
    const auto count = static_cast<double>(++means_.rows);
    const double first_gap = std::min(-firsts[i], kWorstLoss) - means_.first_loss;
    const double second_gap = std::min(-seconds[i], kWorstLoss) - means_.second_loss;
    means_.first_loss += first_gap / count;
    means_.second_loss += second_gap / count;
    squares_ += Square(second_gap - first_gap) * (count - 1) / count;
  }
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
