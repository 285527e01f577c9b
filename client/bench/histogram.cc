#include "client/bench/histogram.h"

#include <algorithm>
#include <cmath>

#include "fmt/format.h"

namespace gpserve::client {
namespace {

constexpr int kBucketsPerDoubling = 70;
constexpr size_t kBarWidth = 40;

}  // namespace

void Histogram::Add(double microseconds) {
  ++buckets_[static_cast<int>(kBucketsPerDoubling * std::log2(std::max(microseconds, 1.0)))];
  ++count_;
}

void Histogram::Merge(const Histogram& other) {
  for (const auto& [bucket, count] : other.buckets_) buckets_[bucket] += count;
  count_ += other.count_;
}

double Histogram::Quantile(double level) const {
  size_t seen = 0;
  for (const auto& [bucket, count] : buckets_) {
    seen += count;
    if (seen >= level * count_) return std::exp2((bucket + 1.0) / kBucketsPerDoubling);
  }
  return 0;
}

std::string Histogram::Bars() const {
  if (count_ == 0) return "";
  std::map<int, size_t> doublings;
  for (const auto& [bucket, count] : buckets_) doublings[bucket / kBucketsPerDoubling] += count;
  std::string bars;
  for (int power = doublings.begin()->first; power <= doublings.rbegin()->first; ++power) {
    const size_t count = doublings[power];
    bars += fmt::format("  under {:>8.0f} us {:>9} {}\n", std::exp2(power + 1), count,
                        std::string(((kBarWidth * count) + count_ - 1) / count_, '#'));
  }
  return bars;
}

}  // namespace gpserve::client
