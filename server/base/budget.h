#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/status.h"

namespace gpserve::server {

// A fixed amount of something, such as calls or bytes, that threads borrow. Nobody waits for it:
// refusing at once is what keeps an overloaded server responsive.
class Budget {
 public:
  // `unit` goes into errors, with the flag that sets the limit: "calls in progress (--max-calls)".
  Budget(size_t limit, std::string unit) : limit_(limit), unit_(std::move(unit)) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }

 private:
  friend class Lease;

  const size_t limit_;
  const std::string unit_;
  std::atomic<size_t> used_ = 0;
};

// One borrower's part of a budget. It starts at nothing and is given back on destruction.
class Lease {
 public:
  explicit Lease(Budget& budget) : budget_(budget) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { Release(); }

  // OVERLOADED if others hold too much, and LIMIT_EXCEEDED if even the whole budget is too little.
  absl::Status Grow(size_t amount);

  size_t held() const { return held_; }
  void Shrink(size_t amount) {
    amount = std::min(amount, held_);
    held_ -= amount;
    budget_.used_ -= amount;
  }
  void Release() { Shrink(held_); }

 private:
  Budget& budget_;
  size_t held_ = 0;
};

}  // namespace gpserve::server
