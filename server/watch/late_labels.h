#pragma once

#include <chrono>
#include <deque>
#include <list>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "core/api/queries.h"
#include "server/store/names.h"

namespace gpserve::server {

// How the versions did on the latest rows whose targets were sent for them. It keeps only means,
// and no cell.
class LateLabels {
 public:
  struct Finding {
    VersionId id;
    double claimed_loss = 0;
    std::chrono::system_clock::time_point last_time = {};
    size_t rows = 0;
    double log_loss = 0;
    std::vector<Coverage> coverage = {};
  };

  // Returns what is then known of the version.
  Finding Record(const VersionId& id, double claimed_loss, const Evaluation& evaluation);
  void Forget(const std::string& name, const std::set<uint32_t>& versions);
  std::vector<Finding> Survey() const;

 private:
  struct Batch {
    size_t rows = 0;
    double log_loss = 0;
    std::vector<Coverage> coverage;
  };

  struct Window {
    Finding finding;
    std::deque<Batch> batches = {};
  };

  mutable std::mutex mutex_;
  std::list<Window> windows_;  // the latest to get rows comes first
};

}  // namespace gpserve::server
