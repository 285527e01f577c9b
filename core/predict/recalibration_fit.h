#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/api/supervisor.h"
#include "core/math/matrix.h"
#include "core/model/model.h"
#include "core/predict/recalibration.h"

// Each fit tries a few forms of correction, and averages them by their evidence. Rows that depend
// on each other count as fewer, and nothing changes unless a change is likelier than none.
namespace gpserve {

inline constexpr size_t kLeastCalibrationRows = 10;
// Between rows of one time or group, where there are too few of those to tell.
inline constexpr double kAssumedCorrelation = 0.5;

// The rows to fit to: those with a target, or a random sample of them, in order. `classes` is 0 for
// a numeric target.
absl::StatusOr<std::vector<size_t>> CalibrationSample(const std::vector<RowScore>& rows,
                                                      size_t classes);

// The posterior probability of each form, given its log Bayes factor against no change; or nothing,
// if no change is the likelier.
std::optional<Vector> WeighForms(const Vector& log_factors);

struct FittedClassRecalibration {
  ClassRecalibration recalibration;
  double effective_rows = 0;
  bool changed = false;
};

// The log probabilities, one row for each of `rows`, have been corrected by `current` already.
FittedClassRecalibration FitClassRecalibration(const Matrix& log_probabilities,
                                               const std::vector<RowScore>& rows,
                                               const ClassRecalibration& current);
// The same for a classifier.
Calibrated FitRecalibration(const Matrix& log_probabilities, const std::vector<RowScore>& rows,
                            const ClassRecalibration& current);

// A row's target, with a copy of its distribution before any recalibration.
struct Outcome {
  Outcome(const Distribution& distribution, std::optional<double> its_exposure,
          const RowScore& its_row, bool is_censored);

  RowScore row;
  bool censored;
  std::optional<double> exposure;
  Recalibration::Location location;
  TargetShape shape;
  std::vector<double> log_shares;
  Supervisor::Loan loan;
  std::shared_ptr<const Continuous> rest;
  double sd = 1;  // of the rest, standardised
};

Calibrated FitRecalibration(const std::vector<Outcome>& outcomes, const Recalibration& current);

// Fills in what all summaries have. `loss` is a row's, before or after the change.
CalibrationSummary SummariseCalibration(const std::vector<RowScore>& rows, bool changed,
                                        absl::FunctionRef<double(size_t row, bool after)> loss);

}  // namespace gpserve
