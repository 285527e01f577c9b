#pragma once

#include <vector>

#include "core/api/supervisor.h"
#include "core/joint/chain.h"

namespace gpserve {

// Some copies of each row, which go down a chain and get a value of each target in turn.
class Particles {
 public:
  static constexpr Index kUsualCopies = 512;

  // It borrows the chain. CheckRows must have passed the rows.
  Particles(const Chain& chain, Table rows, Index copies);

  // Importance sampling, at one row. It goes through the first `targets`, of which `known` has a
  // value for those that are given and NaN for the others. Then the sum of the weights is the
  // density of what is given. It uses no chance, and only one copy if all are given. It takes
  // more copies than asked if few of them carry the weight.
  static Particles Weighed(const Chain& chain, Table row, const Vector& known, size_t targets,
                           Index copies = kUsualCopies);

  // Calls visit(particle, distribution of the next target).
  using Visitor = absl::FunctionRef<void(Index, const Univariate&)>;
  void ForEachNext(Visitor visit) const;
  // Each particle takes that quantile of the next target.
  void Draw(const Vector& levels);
  // The next target has these values, one for each row, and the particles are weighed by them.
  void Observe(const Vector& values);

  // These particles, with equal weights. There must be only one row.
  Particles Resampled(const std::vector<Index>& picks) const;

  // Some particles as the next link sees them.
  Table Rows(Index first, Index count) const;

  Index size() const { return values_.rows(); }
  const Matrix& values() const { return values_; }  // with a column for each target
  const Vector& log_weights() const { return log_weights_; }
  double LogTotal() const;
  // They sum to 1.
  Vector Weights() const { return (log_weights_.array() - LogTotal()).exp(); }

 private:
  void ForEachAlone(Visitor visit) const;
  void Advance(absl::FunctionRef<double(Index, const Univariate&)> value_of);

  const Chain& chain_;
  Table rows_;
  Index copies_;
  Supervisor::Loan loan_;
  size_t next_ = 0;
  Matrix values_;
  Matrix residuals_;
  Vector log_weights_;
};

// Finds any fault in the cells that the links read. Errors count rows from `first_row`.
absl::Status CheckRows(const Chain& chain, const Table& rows, uint64_t first_row);

}  // namespace gpserve
