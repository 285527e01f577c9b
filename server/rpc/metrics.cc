#include "server/rpc/metrics.h"

#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "prometheus/counter.h"
#include "prometheus/exposer.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"

namespace gpserve::server {
namespace {

// Values that their owners keep anyway, read only when somebody asks.
struct Readings : prometheus::Collectable {
  struct Source {
    std::string name;
    std::string help;
    std::function<size_t()> read;
  };

  std::vector<prometheus::MetricFamily> Collect() const override {
    using enum prometheus::MetricType;
    std::vector<prometheus::MetricFamily> families;
    for (const auto& [name, help, read] : sources) {
      prometheus::ClientMetric metric;
      metric.gauge.value = metric.counter.value = static_cast<double>(read());
      families.push_back({name, help, name.ends_with("_total") ? Counter : Gauge, {metric}});
    }
    return families;
  }

  std::vector<Source> sources;
};

}  // namespace

struct Metrics::State {
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  std::shared_ptr<Readings> readings = std::make_shared<Readings>();
  prometheus::Family<prometheus::Counter>& calls = prometheus::BuildCounter()
                                                       .Name("gpserve_calls_total")
                                                       .Help("Finished calls")
                                                       .Register(*registry);
  prometheus::Family<prometheus::Histogram>& seconds = prometheus::BuildHistogram()
                                                           .Name("gpserve_call_seconds")
                                                           .Help("Time spent in calls")
                                                           .Register(*registry);
  std::optional<prometheus::Exposer> exposer;
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}
Metrics::~Metrics() = default;

Metrics::CallRecorder Metrics::RecorderFor(const std::string& method) {
  const prometheus::Histogram::BucketBoundaries bounds = {
      25e-6, 50e-6, 1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3, 0.01, 0.025, 0.1, 0.25, 1, 5, 30, 300};
  auto& calls = state_->calls;
  auto& successes = calls.Add({{"method", method}, {"code", "OK"}});
  auto& seconds = state_->seconds.Add({{"method", method}}, bounds);
  return [&calls, &successes, &seconds, method](absl::StatusCode code, auto elapsed) {
    seconds.Observe(elapsed.count());
    if (code == absl::StatusCode::kOk) {
      successes.Increment();
    } else {
      calls.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}).Increment();
    }
  };
}

void Metrics::Watch(const std::string& name, const std::string& help,
                    std::function<size_t()> read) {
  state_->readings->sources.push_back({name, help, std::move(read)});
}

absl::StatusOr<int> Metrics::Expose(const std::string& address) {
  try {
    prometheus::Exposer& exposer = state_->exposer.emplace(address);
    exposer.RegisterCollectable(state_->registry);
    exposer.RegisterCollectable(state_->readings);
    return exposer.GetListeningPorts().front();
  } catch (const std::exception&) {
    return absl::UnavailableError("cannot serve metrics on " + address + "; is the port in use?");
  }
}

}  // namespace gpserve::server
