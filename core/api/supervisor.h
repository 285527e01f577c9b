#pragma once

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "core/api/failure.h"

namespace gpserve {

// While one lives, it oversees the questions that its thread asks of any model: it may end them,
// and may refuse them memory. Without one they run to their end.
class Supervisor {
 public:
  // Memory that is given back when the last copy goes.
  using Loan = std::shared_ptr<const void>;

  Supervisor() : outer_(std::exchange(current, this)) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  virtual ~Supervisor() { current = outer_; }

  // A model calls these two. Each throws a Failure if the question must end.
  static void Checkpoint() {
    if (current != nullptr && current->Abandoned())
      throw Failure(absl::CancelledError("the call was cancelled, or passed its deadline"));
  }

  [[nodiscard]] static Loan Borrow(double bytes) {
    if (current == nullptr) return nullptr;
    absl::StatusOr<Loan> loan = current->Lend(static_cast<size_t>(bytes));
    if (!loan.ok()) throw Failure(loan.status());
    return *std::move(loan);
  }

 private:
  // It is asked very often.
  virtual bool Abandoned() = 0;
  virtual absl::StatusOr<Loan> Lend(size_t bytes) = 0;

  static inline thread_local Supervisor* current = nullptr;
  Supervisor* outer_;
};

}  // namespace gpserve
