#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/insight/predictive.h"

namespace gpserve {

// One target of a chain p(y1 | x) p(y2 | x, y1) and so on. Its models take rows that have been
// read.
struct ChainLink {
  std::string target;
  std::shared_ptr<const Predictive> alone;  // given only the predictors
  // Given the earlier targets too; or null, if they did not help on held-out rows.
  std::shared_ptr<const Predictive> conditional = {};
  // For Suggest: the features in `alone` of some training rows, which are the same in each link.
  FloatMatrix runs = {};

  Record Save() const { return RecordOf("alone", alone, "conditional", conditional, "runs", runs); }

  std::string residual() const { return target + " (residual)"; }
  // The columns in which later links see some values of this target. A number also has its
  // residual, which is its normal score under `alone`.
  std::vector<Column> ColumnsOf(const Vector& values, const Vector& residuals) const;
};

using Chain = std::vector<ChainLink>;

double ResidualOf(const Univariate& distribution, double y);

// The rows, with these columns in place of any that have their names.
Table WithColumns(Table rows, std::vector<Column> more);

std::vector<std::string> TargetsOf(const Chain& chain);
// The index of a target, in any letter case; or an error that lists them.
absl::StatusOr<size_t> FindTarget(const Chain& chain, const std::string& name);

}  // namespace gpserve
