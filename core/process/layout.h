#pragma once

#include <memory>
#include <variant>

#include "core/process/exact_process.h"
#include "core/process/local_process.h"
#include "core/process/sparse_process.h"

namespace gpserve {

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
