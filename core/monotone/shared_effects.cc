#include "core/monotone/shared_effects.h"

#include <algorithm>
#include <cmath>

namespace gpserve {
namespace {

// Rows of one time stay together. Those of no known time come first.
std::vector<Index> StretchesOfTime(const TrainingSet& set) {
  constexpr Index kFewestRows = 12;
  Vector times = set.OfContexts(&RowContext::time);
  times = times.array().isNaN().select(-INFINITY, times);
  std::vector<Index> stretches(static_cast<size_t>(set.rows()));
  Index stretch = 0;
  Index rows = 0;
  for (double last = -INFINITY; const Index i : OrderOf(times)) {
    if (rows >= kFewestRows && times[i] > last) {
      ++stretch;
      rows = 0;
    }
    stretches[static_cast<size_t>(i)] = stretch;
    last = times[i];
    ++rows;
  }
  return stretches;
}

}  // namespace

SharedEffects::SharedEffects(const TrainingSet& set)
    : sums_(Vector::Zero(set.rows())), held_out_(sums_) {
  const auto add = [&](std::vector<Index> levels) {
    const Index count = std::ranges::max(levels) + 1;
    factors_.push_back({std::move(levels), Vector::Zero(count)});
  };
  if (set.structure.groups > 0) {
    std::vector<Index> groups;
    for (const RowContext& row : set.structure.row_contexts)
      groups.push_back(row.group - RowContext::kNewGroup);
    add(std::move(groups));
  }
  if (set.structure.timed) add(StretchesOfTime(set));
}

Matrix SharedEffects::Factor::Sums(const Matrix& values) const {
  Matrix sums = Matrix::Zero(effects.size(), values.cols());
  for (Index i = 0; i < values.rows(); ++i)
    sums.row(level_of_row[static_cast<size_t>(i)]) += values.row(i);
  return sums;
}

// Each sweep is a step of backfitting, and one of expectation-maximisation.
void SharedEffects::Learn(const Vector& errors, const Vector& precisions) {
  constexpr int kBackfits = 3;
  const auto add = [&](const Factor& factor, double sign) {
    for (Index i = 0; const Index level : factor.level_of_row)
      sums_[i++] += sign * factor.effects[level];
  };
  for (int sweep = 0; sweep < kBackfits; ++sweep) {
    for (Factor& factor : factors_) {
      add(factor, -1);
      factor.doubts = 1 / (factor.Sums(precisions).array() + (1 / factor.variance));
      factor.effects =
          factor.doubts *
          factor.Sums(precisions.cwiseProduct(errors - sums_.head(errors.size()))).array();
      factor.variance = (factor.effects.array().square() + factor.doubts).mean();
      add(factor, 1);
    }
  }
  held_out_ = sums_;
  for (const Factor& factor : factors_) {
    for (Index i = 0; i < errors.size(); ++i) {
      const double leverage =
          precisions[i] * factor.doubts[factor.level_of_row[static_cast<size_t>(i)]];
      held_out_[i] -= leverage / std::max(1 - leverage, 1e-9) * (errors[i] - sums_[i]);
    }
  }
}

void SharedEffects::Absorb(const Vector& precisions, Matrix& values) const {
  for (const Factor& factor : factors_) {
    const Eigen::ArrayXd totals = factor.Sums(precisions).array() + 1e-300;
    const Vector parts = (1 - (1 + (factor.variance * totals)).rsqrt()) / totals;
    const Matrix taken = parts.asDiagonal() * factor.Sums(precisions.asDiagonal() * values);
    for (Index i = 0; i < values.rows(); ++i)
      values.row(i) -= taken.row(factor.level_of_row[static_cast<size_t>(i)]);
  }
}

}  // namespace gpserve
