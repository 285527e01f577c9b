#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "server/runtime/loader.h"

namespace gpserve::server {

// The latest rows that the busiest versions were asked about. A prediction only hands its rows
// over. One thread compares them with the training table, and scrapes read what it last found.
class Traffic {
 public:
  struct Finding {
    VersionId id;
    DriftReport report;
  };

  // Until then it keeps nothing.
  void Start() { started_ = true; }
  void Record(const ModelHandle& model, Table rows);
  // Compares the rows of the version that has waited longest since they changed, with work space
  // from `memory`.
  void CompareNext(Budget& memory);
  // One for each version that is still loaded and has been compared. It does no work.
  std::vector<Finding> Findings();

 private:
  using Clock = std::chrono::steady_clock;

  struct Batch {
    Table rows;
    size_t bytes = 0;
  };

  struct Window {
    std::weak_ptr<const LoadedModel> model;
    std::deque<std::shared_ptr<const Batch>> batches = {};
    size_t rows = 0;
    size_t bytes = 0;
    std::optional<Clock::time_point> changed = {};  // first, since it was last compared
    std::optional<Finding> finding = {};
  };

  std::list<Window>::iterator WindowOf(const ModelHandle& model);

  std::atomic<bool> started_ = false;
  std::mutex mutex_;
  std::list<Window> windows_;  // the latest to be asked comes first
};

}  // namespace gpserve::server
