#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "server/runtime/loader.h"

namespace gpserve::server {

// The latest rows that the busiest versions were asked about. A prediction only hands its rows
// over; they are compared with the training table when somebody asks.
class Traffic {
 public:
  struct Finding {
    VersionId id;
    DriftReport report;
  };

  // Until then it keeps nothing.
  void Start() { started_ = true; }
  void Record(const ModelHandle& model, Table rows);
  // One for each version that is still loaded and can be watched.
  std::vector<Finding> Survey();

 private:
  struct Batch {
    Table rows;
    size_t bytes = 0;
  };

  struct Window {
    std::weak_ptr<const LoadedModel> model;
    std::deque<std::shared_ptr<const Batch>> batches = {};
    size_t rows = 0;
    size_t bytes = 0;
  };

  std::atomic<bool> started_ = false;
  std::mutex mutex_;
  std::list<Window> windows_;  // the latest to be asked comes first
};

}  // namespace gpserve::server
