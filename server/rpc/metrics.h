#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace gpserve::server {

class LateLabels;
class Traffic;

// Prometheus metrics. No label holds a cell of any table.
class Metrics {
 public:
  using CallRecorder = std::function<void(absl::StatusCode, std::chrono::duration<double>)>;

  Metrics();
  ~Metrics();

  // Looks the labels up now, so that a successful call does not have to.
  CallRecorder RecorderFor(const std::string& method);

  // `read` is called at each scrape. A name that ends in "_total" is a counter.
  void Watch(const std::string& name, const std::string& help, std::function<size_t()> read);

  void WatchDrift(Traffic& traffic);
  void WatchLateLabels(const LateLabels& labels);

  // Serves /metrics over HTTP, and returns the port. Call it last.
  absl::StatusOr<int> Expose(const std::string& address);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpserve::server
