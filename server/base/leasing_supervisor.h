#pragma once

#include <functional>
#include <utility>

#include "core/api/supervisor.h"
#include "core/data/errors.h"
#include "server/base/budget.h"

namespace gpserve::server {

// Charges its thread's work in core to a lease, and ends that work once it is `abandoned`.
class LeasingSupervisor final : public Supervisor {
 public:
  explicit LeasingSupervisor(Lease& memory, std::function<bool()> abandoned = nullptr)
      : memory_(memory), abandoned_(std::move(abandoned)) {}

 private:
  bool Abandoned() override { return abandoned_ && abandoned_(); }

  absl::StatusOr<Loan> Lend(size_t bytes) override {
    GPSERVE_RETURN_IF_ERROR(memory_.Grow(bytes));
    return Loan(&memory_, [bytes](Lease* memory) { memory->Shrink(bytes); });
  }

  Lease& memory_;
  std::function<bool()> abandoned_;
};

}  // namespace gpserve::server
