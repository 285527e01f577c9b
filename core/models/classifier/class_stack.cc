#include "core/models/classifier/class_stack.h"

#include <cmath>

#include "core/math/special.h"

namespace gpserve {

Matrix LogProbabilities(const Stack<Classifier>& stack, const InputBlock& block) {
  Matrix all(block.rows(), stack.baseline().classes());
  ForEachRun(block, [&](size_t first, const InputBlock& run) {
    const RowKind kind = run.row_context(0).kind;
    auto sums = all.middleRows(static_cast<Index>(first), static_cast<Index>(run.rows()));
    for (bool started = false; const auto* member : stack.MembersFor(kind)) {
      const Matrix own =
          member
              ->Seeing(run,
                       [&](const InputBlock& seen) { return member->model.LogProbabilities(seen); })
              .array() +
          std::log(member->weight(kind));
      sums = std::exchange(started, true) ? Matrix(sums.binaryExpr(own, &LogAdd)) : own;
    }
  });
  for (Index i = 0; const auto& [share_of_model, labels] : block.repeats) {
    auto row = all.row(i++);
    row.array() += std::log(share_of_model);
    for (const auto& [label, share] : labels) {
      double& own =
          row[static_cast<Index>(std::clamp(label, 0.0, static_cast<double>(row.size() - 1)))];
      own = LogAdd(own, std::log(share));
    }
  }
  return all.cwiseMin(0);  // rounding can take a sum just past 1
}

// Members that were fitted to the same rows err together, so the ends of their bands are averaged.
Matrix Band(const Stack<Classifier>& stack, const InputBlock& row, double mass) {
  const RowKind kind = row.row_context(0).kind;
  // That the baseline answers does not say that the predictors are known to be idle.
  if (stack.members.front().weight(kind) == 1 && GpOf(stack) != nullptr)
    return GpOf(stack)->Band(row, mass);
  Matrix band = Matrix::Zero(2, stack.baseline().classes());
  for (const auto* member : stack.MembersFor(kind))
    band += member->weight(kind) * member->Seeing(row, [&](const InputBlock& seen) {
      return member->model.Band(seen, mass);
    });
  return band.cwiseMin(1);
}

const Classifier* GpOf(const Stack<Classifier>& stack) {
  return stack.Find([](const Classifier& each) { return !each.members().empty(); });
}

}  // namespace gpserve
