#pragma once

#include <chrono>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "server/runtime/catalog.h"
#include "server/store/store.h"

namespace gpserve::server {

// Adds the nearest name or alias to the error about one that does not exist. That reads every name,
// so it is rate-limited: a flood of wrong names gets its errors without the hint.
class Adviser {
 public:
  Adviser(const Store& store, Catalog& catalog) : store_(store), catalog_(catalog) {}

  // Any other status comes back as it is.
  absl::Status Advise(const Reference& reference, const absl::Status& status);

 private:
  std::string NearestName(const std::string& name);
  std::string NearestAlias(const Reference& reference);
  bool HasCredit();
  void Charge(size_t names);

  const Store& store_;
  Catalog& catalog_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point paid_off_;
};

}  // namespace gpserve::server
