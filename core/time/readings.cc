#include "core/time/readings.h"

#include <algorithm>
#include <cmath>

namespace gpserve {
namespace {

std::vector<double> DistinctTimes(const Vector& times, Index most) {
  std::vector<double> sorted(times.begin(), times.end());
  std::erase_if(sorted, [](double time) { return std::isnan(time); });
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  if (sorted.empty()) return {0};
  // Counted from the end, so that the last time is always kept.
  const Index stride = (std::ssize(sorted) + most - 1) / most;
  std::vector<double> kept;
  for (Index i = (std::ssize(sorted) - 1) % stride; i < std::ssize(sorted); i += stride)
    kept.push_back(sorted[static_cast<size_t>(i)]);
  return kept;
}

}  // namespace

Timeline::Timeline(const Readings& readings, Index most, const Timeline* whole) {
  const std::vector<double> distinct = DistinctTimes(readings.times, most);
  const auto n = std::ssize(distinct);
  origin = whole != nullptr ? whole->origin : distinct.front();
  times = ToVector(distinct).array() - origin;
  if (whole != nullptr) {
    step = whole->step;
  } else if (n > 1) {
    Vector gaps = times.tail(n - 1) - times.head(n - 1);
    std::ranges::sort(SpanOf(gaps));
    // Bursts of readings do not make the step short.
    step = std::max(gaps[(n - 1) / 2], gaps.mean() / 10);
  }
  times /= step;

  values.setZero(n, readings.values.cols());
  weights = scatter = log_precisions = jumps = Vector::Zero(n);
  precisions.setConstant(n, 1e-100);
  for (Index i = 0; const double time : readings.times) {
    const Index at =
        std::isnan(time) ? -1 : std::ranges::lower_bound(distinct, time) - distinct.begin();
    of_row.push_back(at);
    if (at >= 0) {
      const double precision = readings.weights[i] * readings.precisions[i];
      const double share = precision / (precisions[at] += precision);
      const auto gap = readings.values.row(i) - values.row(at);
      scatter[at] += precision * (1 - share) * gap.squaredNorm();
      values.row(at) += share * gap;
      weights[at] += readings.weights[i];
      log_precisions[at] += readings.weights[i] * std::log(readings.precisions[i]);
    }
    ++i;
  }
}

Timeline Timeline::Thinned(Index most) const {
  // Earlier times are kept in short runs, which show quick changes as well as slow ones.
  constexpr Index kRun = 4;
  const Index latest = most / 2;
  Random random(0);
  std::vector<Index> kept;
  bool keeping = true;
  for (Index i = 0; i < size(); ++i) {
    if (i > 0 && i % kRun == 0)
      keeping =
          random.Uniform() * static_cast<double>(size() - latest) < static_cast<double>(latest);
    if (keeping || size() <= most || i >= size() - latest) kept.push_back(i);
  }
  Timeline thin = *this;
  thin.of_row.clear();
  thin.values = values(kept, Eigen::seqN(0, values.cols()));
  for (const auto member : {&Timeline::times, &Timeline::precisions, &Timeline::weights,
                            &Timeline::scatter, &Timeline::log_precisions})
    thin.*member = (this->*member)(kept);
  for (Index k = 0, i = 0; k < thin.size(); ++k) {
    const Index end = kept[static_cast<size_t>(k)] + 1;
    thin.jumps[k] = jumps.segment(i, end - i).sum();
    i = end;
  }
  thin.jumps.conservativeResize(thin.size());
  return thin;
}

}  // namespace gpserve
