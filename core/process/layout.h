#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "core/math/job.h"
#include "core/math/matrix.h"
#include "core/process/process.h"
#include "core/process/sparse_process.h"

namespace gpserve {

// Places up to `count` anchors by weighted k-means in the kernel's metric. If the rows have no more
// distinct values than that, they are the anchors. The first few anchors already spread over the
// data. The rows must be in random order.
FloatMatrix PlaceAnchors(Features x, const Vector& weights, const Vector& inverse_lengths,
                         Index count, Random& random, Job& job);

// A process whose anchors are its own rows, so that it misses nothing. Its weights are alpha, with
// f = K alpha. The rows must outlive it.
class DenseProcess : public Process {
 public:
  explicit DenseProcess(Features x) : x_(x), missed_(Vector::Zero(x.rows())) {}

  Features anchors() const final { return x_; }
  Features x() const final { return x_; }
  const Vector& missed() const final { return missed_; }
  double SquaredRkhsNorm(const Matrix& w) const final { return w.cwiseProduct(Times(w)).sum(); }

 private:
  Features x_;
  Vector missed_;
};

// The dense GP on all the rows at once. Working with I + sqrt(lambda) K
// sqrt(lambda) needs no whitening, and a tenth of the arithmetic of a SparseProcess with those
// anchors. It is fitted in double precision, and expands into the arithmetic given, if that
// suffices.
std::unique_ptr<Process> ExactProcess(Covariance covariance, Arithmetic arithmetic, Features x,
                                      Job& job);

// The rows of each neighbourhood.
using Neighbourhoods = std::vector<std::vector<Index>>;

// Halves the rows, where they spread most in the kernel's metric, until each part has about `size`.
Neighbourhoods SplitIntoNeighbourhoods(Features x, const Vector& inverse_lengths, Index size);

// An independent exact GP in each neighbourhood. Its evidence sees detail that a few anchors would
// miss, at a cost that is linear in the rows. It serves to learn a kernel, and cannot be expanded.
// The rows and the neighbourhoods must outlive it.
std::unique_ptr<Process> LocalProcess(const Covariance& covariance, Features x,
                                      const Neighbourhoods& neighbourhoods, Job& job);

// What a GP is computed on: the first rows of a table, seen through anchors (inducing points),
// within neighbourhoods, or all at once, which is exact.
struct Layout {
  struct AllAtOnce {};

  Index rows = 0;
  std::variant<FloatMatrix, Neighbourhoods, AllAtOnce> form;
  Arithmetic arithmetic = Arithmetic::kSingle;  // unless the likelihood needs more

  const FloatMatrix& anchors() const { return std::get<FloatMatrix>(form); }

  // The layout and the table must outlive the process.
  std::unique_ptr<Process> ProcessOf(const Covariance& covariance, Arithmetic used, Features table,
                                     Job& job) const {
    const Features x = table.topRows(rows);
    if (const auto* neighbourhoods = std::get_if<Neighbourhoods>(&form)) {
      return LocalProcess(covariance, x, *neighbourhoods, job);
    }
    if (std::holds_alternative<AllAtOnce>(form)) return ExactProcess(covariance, used, x, job);
    return SparseProcess::Of(Basis(covariance, anchors(), used, job), x, job);
  }
};

}  // namespace gpserve
