#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include "core/math/matrix.h"

namespace gpserve {

// A sample of bounded size from a stream of rows, each of which stands for some observations. This
// is priority sampling, which never loses a row that stands for a large share of them.
class Reservoir {
 public:
  explicit Reservoir(size_t capacity) : capacity_(capacity) {}

  // The place in the sample that the next row takes, if any. The places fill in order.
  std::optional<size_t> Offer(double count) {
    if (count <= 0) return std::nullopt;
    const double priority = count / random_.Uniform();
    size_t place = counts_.size();
    if (place == capacity_) {
      threshold_ = std::max(threshold_, std::min(priority, kept_.top().first));
      if (priority <= threshold_) return std::nullopt;
      place = kept_.top().second;
      kept_.pop();
    }
    kept_.emplace(priority, place);
    counts_.resize(kept_.size());
    counts_[place] = count;
    return place;
  }

  // The observations in each place, as if they had been drawn one by one.
  Vector Counts() const {
    return ToVector(counts_).cwiseMax(threshold_) / std::max(threshold_, 1.0);
  }

 private:
  using Entry = std::pair<double, size_t>;  // a priority and a place

  size_t capacity_;
  Random random_{0};
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> kept_;
  std::vector<double> counts_;
  double threshold_ = 0;  // the highest priority that was left out
};

}  // namespace gpserve
