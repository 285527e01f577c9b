#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/joint/particles.h"

namespace gpserve {

// Some rows, and the targets that are given in each.
class Given {
 public:
  // It checks every cell that it will need. It borrows the chain.
  static absl::StatusOr<Given> Of(const Chain& chain, const Table& rows, const DensityQuery& query);

  const Table& rows() const { return rows_; }
  bool empty() const { return targets_.empty(); }
  bool Has(size_t target) const { return targets_.contains(target); }
  Vector ValuesOf(size_t target) const { return values_.col(static_cast<Index>(target)); }
  // How many targets there are up to the last that is given.
  size_t reach() const { return empty() ? 0 : *targets_.rbegin() + 1; }
  // Whether they are the first of the chain, so that the others follow without any weighing.
  bool IsPrefix() const { return reach() == targets_.size(); }

  // Every row once, taken through the targets that are given. They must be the first.
  Particles AfterPrefix() const;
  // Some copies of one row, likewise.
  Particles AfterPrefix(size_t row, Index copies) const;
  // As Particles::Weighed. It throws if what is given is impossible.
  Particles At(size_t row, size_t targets, Index copies = Particles::kUsualCopies) const;

  // The log density of what is given in a row.
  double LogEvidence(size_t row) const { return At(row, reach()).LogTotal(); }
  // The same, together with a value of one more target.
  double LogEvidence(size_t row, size_t target, double y) const;

 private:
  Given(const Chain& chain, Table rows, uint64_t first_row);

  const Chain* chain_;
  Table rows_;
  uint64_t first_row_;
  std::set<size_t> targets_;
  Matrix values_;  // for each row and target; NaN unless it is given
};

}  // namespace gpserve
