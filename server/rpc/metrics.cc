#include "server/rpc/metrics.h"

#include <algorithm>
#include <exception>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "fmt/format.h"
#include "prometheus/counter.h"
#include "prometheus/exposer.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "server/base/shortened.h"
#include "server/watch/late_labels.h"
#include "server/watch/traffic.h"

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

// A name that had to be changed ends in a hash of itself, so that no two columns share a series.
std::string LabelOfColumn(const std::string& name) {
  constexpr size_t kLongestLabel = 80;
  std::string label = Shortened(name, kLongestLabel);
  std::ranges::replace_if(label, absl::ascii_iscntrl, ' ');
  if (label == name) return label;
  return fmt::format("{} {:08x}", label, static_cast<uint32_t>(std::hash<std::string>()(name)));
}

class DriftGauges : public prometheus::Collectable {
 public:
  explicit DriftGauges(Traffic& traffic) : traffic_(traffic) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    constexpr size_t kColumns = 20;  // for each version; those that have drifted come first
    prometheus::Registry registry;
    const auto family = [&](const char* name, const char* help) -> auto& {
      return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
    };
    auto& rows =
        family("gpserve_drift_rows", "Recent rows that were compared with the training table");
    auto& any = family("gpserve_drifted", "1 if those rows have drifted");
    auto& moved = family("gpserve_drift_predictions",
                         "How far their mean prediction has moved, in standard deviations");
    auto& drifted = family("gpserve_column_drifted", "1 if the column has drifted");
    auto& distance =
        family("gpserve_column_drift_distance", "The share of the column's rows that have moved");
    auto& impact =
        family("gpserve_column_drift_impact", "That distance times the column's relevance");
    for (const auto& [id, report] : traffic_.Findings()) {
      prometheus::Labels labels = {{"model", id.name}, {"version", std::to_string(id.version)}};
      rows.Add(labels).Set(static_cast<double>(report.rows));
      any.Add(labels).Set(report.drifted ? 1 : 0);
      moved.Add(labels).Set(report.predictions.distance);
      for (const Shift& shift : report.columns | std::views::take(kColumns)) {
        labels["column"] = LabelOfColumn(shift.column);
        drifted.Add(labels).Set(shift.drifted ? 1 : 0);
        distance.Add(labels).Set(shift.distance);
        impact.Add(labels).Set(shift.impact);
      }
    }
    return registry.Collect();
  }

 private:
  Traffic& traffic_;
};

class LateLabelGauges : public prometheus::Collectable {
 public:
  explicit LateLabelGauges(const LateLabels& labels) : labels_(labels) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    prometheus::Registry registry;
    const auto family = [&](const char* name, const char* help) -> auto& {
      return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
    };
    auto& rows = family("gpserve_recent_rows", "Recent rows whose target was sent to Monitor");
    auto& time = family("gpserve_recent_timestamp_seconds", "When the last of them were sent");
    auto& loss = family("gpserve_recent_loss", "Their mean log loss, in nats");
    auto& claimed_loss = family("gpserve_claimed_loss", "The loss that the version claims");
    auto& held = family("gpserve_recent_coverage", "The share of them that an interval held");
    auto& claimed = family("gpserve_claimed_coverage", "The share that it should hold");
    for (const LateLabels::Finding& each : labels_.Survey()) {
      prometheus::Labels labels = {{"model", each.id.name},
                                   {"version", std::to_string(each.id.version)}};
      rows.Add(labels).Set(static_cast<double>(each.rows));
      time.Add(labels).Set(
          std::chrono::duration<double>(each.last_time.time_since_epoch()).count());
      loss.Add(labels).Set(each.log_loss);
      claimed_loss.Add(labels).Set(each.claimed_loss);
      for (const auto& [level, observed] : each.coverage) {
        labels["level"] = fmt::format("{}", level);
        held.Add(labels).Set(observed);
        claimed.Add(labels).Set(level);
      }
    }
    return registry.Collect();
  }

 private:
  const LateLabels& labels_;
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
  std::vector<std::shared_ptr<prometheus::Collectable>> of_versions;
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

void Metrics::WatchDrift(Traffic& traffic) {
  state_->of_versions.push_back(std::make_shared<DriftGauges>(traffic));
}

void Metrics::WatchLateLabels(const LateLabels& labels) {
  state_->of_versions.push_back(std::make_shared<LateLabelGauges>(labels));
}

absl::StatusOr<int> Metrics::Expose(const std::string& address) {
  try {
    prometheus::Exposer& exposer = state_->exposer.emplace(address);
    exposer.RegisterCollectable(state_->registry);
    exposer.RegisterCollectable(state_->readings);
    for (const auto& gauges : state_->of_versions) exposer.RegisterCollectable(gauges);
    return exposer.GetListeningPorts().front();
  } catch (const std::exception&) {
    return absl::UnavailableError("cannot serve metrics on " + address + "; is the port in use?");
  }
}

}  // namespace gpserve::server
