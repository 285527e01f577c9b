#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/api/options.h"
#include "core/api/summary.h"
#include "core/data/table.h"
#include "core/model/model.h"

namespace gpserve {

// What a fit may use.
struct FitResources {
  // The calling thread is one of these. It starts the others, so they inherit its priority.
  int threads = 1;

  // Beyond its table. A fit takes fewer anchors to stay within it, and says so; if that is not
  // enough, it is RESOURCE_EXHAUSTED at once. 0 is no limit.
  size_t memory_bytes = 0;

  // Called on the calling thread, many times a second. Returning false makes the fit CANCELLED.
  std::function<bool(double fraction, std::string_view stage)> progress = {};
};

struct Fitted {
  std::shared_ptr<const Model> model;
  FitSummary summary;
};

// Learns p(target | the other columns).
absl::StatusOr<Fitted> Fit(Table table, std::string_view target, const FitOptions& options = {},
                           const FitResources& resources = {});

// Learns the joint distribution of up to eight targets, given the other columns. The options hold
// for each, but those that `categorical` names are classes. With one target, it is Fit.
absl::StatusOr<Fitted> FitJoint(Table table, const std::vector<std::string>& targets,
                                const FitOptions& options = {}, const FitResources& resources = {});

// Learns from the rows of a model that was fitted with `updatable`, and from some more. The options
// must be those of that fit.
absl::StatusOr<Fitted> Update(const Model& earlier, const Table& more, FitOptions options,
                              const FitResources& resources = {});

}  // namespace gpserve
