#include "core/predict/input_block.h"

#include <numeric>

namespace gpserve {

InputBlock InputBlock::Of(Features x) {
  InputBlock block{
      .x = x, .starts = std::vector<Index>(static_cast<size_t>(x.rows()) + 1), .novelty = {}};
  std::iota(block.starts.begin(), block.starts.end(), 0);
  return block;
}

InputBlock InputBlock::Of(const TrainingSet& set) {
  InputBlock block = Of(set.x);
  block.row_contexts = set.structure.row_contexts;
  return block;
}

InputBlock InputBlock::Of(const TrainingSet& set, Features donors) {
  constexpr Index kMostDonors = 8;
  std::vector<Index> completed;
  std::vector<Index> starts = {0};
  for (Index i = 0; i < set.rows(); ++i) {
    completed.insert(
        completed.end(),
        static_cast<size_t>(set.x.row(i).hasNaN() ? std::min(kMostDonors, donors.rows()) : 1), i);
    starts.push_back(std::ssize(completed));
  }
  InputBlock block = Of(set.WithRows(completed));
  for (Index k = 0; auto row : block.x.rowwise())
    row = row.array().isNaN().select(donors.row(k++ % donors.rows()), row);
  block.starts = std::move(starts);
  block.smoothing = 1;
  return block;
}

InputBlock InputBlock::WithFeatures(const std::vector<Index>& kept) const {
  return {first,  x(Eigen::seqN(0, x.rows()), kept), starts, novelty, smoothing, row_contexts,
          repeats};
}

InputBlock InputBlock::Rows(size_t from, size_t count) const {
  const Index begin = start(from);
  const Index end = start(from + count);
  InputBlock part{.first = first + from,
                  .x = x.middleRows(begin, end - begin),
                  .starts = {},
                  .novelty = {},
                  .smoothing = smoothing};
  for (size_t row = from; row <= from + count; ++row) part.starts.push_back(start(row) - begin);
  if (!row_contexts.empty())
    part.row_contexts.assign(row_contexts.begin() + begin, row_contexts.begin() + end);
  if (!repeats.empty())
    std::ranges::copy(std::span(repeats).subspan(from, count), std::back_inserter(part.repeats));
  return part;
}

FloatMatrix InputBlock::Means() const {
  FloatMatrix means(rows(), x.cols());
  for (size_t i = 0; i < rows(); ++i)
    means.row(static_cast<Index>(i)) = completions(i).colwise().mean();
  return means;
}

void ForEachRun(const InputBlock& block, absl::FunctionRef<void(size_t, const InputBlock&)> visit) {
  for (size_t first = 0, end = 1; end <= block.rows(); ++end) {
    if (end < block.rows() && block.row_context(end).kind == block.row_context(first).kind)
      continue;
    end - first == block.rows() ? visit(0, block) : visit(first, block.Rows(first, end - first));
    first = end;
  }
}

}  // namespace gpserve
