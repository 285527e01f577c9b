#pragma once

#include <cstddef>
#include <map>
#include <string>

namespace gpserve::client {

// Latencies in microseconds, kept to 1% in memory that does not grow with their number.
class Histogram {
 public:
  void Add(double microseconds);
  void Merge(const Histogram& other);

  size_t count() const { return count_; }

  // The latency that this share of all do not exceed, rounded up. 0 if there are none.
  double Quantile(double level) const;

  // One bar for each doubling of the latency.
  std::string Bars() const;

 private:
  std::map<int, size_t> buckets_;
  size_t count_ = 0;
};

}  // namespace gpserve::client
