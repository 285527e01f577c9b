#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <memory>
#include <thread>

#include "core/data/errors.h"
#include "server/base/log.h"
#include "server/flags.h"
#include "server/machine.h"
#include "server/rpc/health.h"
#include "server/rpc/listener.h"
#include "server/rpc/metrics.h"
#include "server/rpc/service.h"
#include "server/settings.h"
#include "server/signals.h"

namespace gpserve::server {
namespace {

void WatchGauges(Metrics& metrics, const Service& service, const FitQueue& fits,
                 const Loader& loader) {
  metrics.Watch("gpserve_calls_in_progress", "Predictions and other reads being answered",
                [&] { return service.queries().calls.used(); });
  metrics.Watch("gpserve_fits_running", "Fits that are running", [&] { return fits.running(); });
  metrics.Watch("gpserve_fits_waiting", "Fits in the queue", [&] { return fits.waiting(); });
  metrics.Watch("gpserve_models_loaded", "Versions in memory", [&] { return loader.size().count; });
  metrics.Watch("gpserve_models_unreadable", "Versions known to be damaged or too new",
                [&] { return loader.damaged(); });
  metrics.Watch("gpserve_model_loads_total", "Versions read from the store",
                [&] { return loader.loads(); });
  metrics.Watch("gpserve_model_bytes", "Memory of the versions in memory",
                [&] { return loader.size().bytes; });
  metrics.Watch("gpserve_call_bytes", "Memory reserved for requests, replies and uploads",
                [&] { return service.queries().memory.used() + service.changes().memory.used(); });
  metrics.Watch("process_resident_memory_bytes", "Resident memory", ResidentBytes);
}

void WarnOfExposure(const ListenerOptions& options) {
  if (options.address.IsLoopback() || !options.tls.client_ca.empty()) return;
  if (options.access.tokens.empty()) {
    Log(Level::kWarning, "insecure", {{"risk", "anyone who can reach the port has full access"}});
  } else if (options.tls.certificate.empty()) {
    Log(Level::kWarning, "insecure",
        {{"risk", "without TLS, tokens and data travel in the clear"}});
  }
}

// Returns only if it cannot start.
absl::Status Serve(const Settings& settings) {
  const bool read_only = settings.listener.access.read_only;
  const Store store(settings.store);
  GPSERVE_RETURN_IF_ERROR(store.Prepare(read_only));
  Registry registry(store, settings.models);
  FitQueue fits(settings.fits);
  Service service(registry, fits, settings.calls);
  Health health;

  Metrics metrics;
  WatchGauges(metrics, service, fits, registry.loader());
  metrics.Watch("gpserve_memory_limit_bytes", "Memory that the server plans for",
                [&] { return settings.machine.memory_bytes; });
  std::optional<Address> metrics_address = settings.metrics_address;
  if (metrics_address) {
    metrics.WatchDrift(service.traffic());
    GPSERVE_ASSIGN_OR_RETURN(metrics_address->port, metrics.Expose(metrics_address->ToString()));
  }

  std::vector<Route> routes = service.Routes();
  std::ranges::copy(health.Routes(), std::back_inserter(routes));
  GPSERVE_ASSIGN_OR_RETURN(const auto api, Listener::Start(settings.listener, routes, metrics));
  std::unique_ptr<Listener> probes;
  if (settings.health_address) {
    const ListenerOptions plain{
        .address = *settings.health_address, .message_bytes = 1 << 10, .buffer_bytes = 64 << 20};
    GPSERVE_ASSIGN_OR_RETURN(probes, Listener::Start(plain, health.Routes(), metrics));
  }

  WarnOfExposure(settings.listener);
  health.SetServing(true);
  Log(Level::kInfo, "serving",
      {{"address", api->address().ToString()},
       {"health", probes ? probes->address().ToString() : ""},
       {"metrics", metrics_address ? metrics_address->ToString() : ""},
       {"store", settings.store},
       {"threads", settings.machine.cores},
       {"memory_mb", settings.machine.memory_bytes >> 20}});
  const std::jthread audit([&] {
    LowerPriority();
    registry.Audit(read_only);
  });

  AwaitStopSignal();
  health.SetServing(false);
  Log(Level::kInfo, "draining");
  std::this_thread::sleep_for(settings.drain_delay);
  if (!api->Drain(settings.drain_timeout)) Log(Level::kWarning, "drain_timed_out");
  Log(Level::kInfo, "stopped");
  std::_Exit(EXIT_SUCCESS);  // Listener::Drain says why. The store is safe at every moment.
}

absl::Status Run(const Flags& flags) {
  GPSERVE_ASSIGN_OR_RETURN(const Settings settings, MakeSettings(flags));
  StartLogging(settings.log_level, settings.log_json);
  KeepFreedMemory();
  CatchSignals();
  return Serve(settings);
}

}  // namespace
}  // namespace gpserve::server

int main(int argc, char** argv) {
  gpserve::server::Flags flags;
  if (const auto status = gpserve::server::ParseFlags(argc, argv, flags)) return *status;
  const absl::Status failure = gpserve::server::Run(flags);
  std::cerr << "gpserve-server: " << failure.message() << '\n';
  return EXIT_FAILURE;
}
