#pragma once

#include "core/process/process.h"

namespace gpserve {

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

}  // namespace gpserve
