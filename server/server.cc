#include "server/server.h"

#include <chrono>
#include <ctime>
#include <functional>
#include <thread>
#include <utility>

#include "core/data/errors.h"
#include "server/base/log.h"
#include "server/machine.h"

namespace gpserve::server {
namespace {

// Each on a thread of its own, because a lost store can hang whoever looks at it.
void EverySecond(std::function<void()> look) {
  std::thread([look = std::move(look)] {
    while (true) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
      look();
    }
  }).detach();
}

std::chrono::nanoseconds CpuTimeOfThread() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// However many rows and scrapes come, this takes at most a twentieth of a core.
void CompareInTheBackground(Traffic& traffic, Budget& memory) {
  static constexpr int kRestForWork = 19;
  static constexpr std::chrono::milliseconds kLeastRest(100);
  traffic.Start();
  std::thread([&traffic, &memory] {
    LowerPriority();
    while (true) {
      const auto start = CpuTimeOfThread();
      traffic.CompareNext(memory);
      std::this_thread::sleep_for(kLeastRest + (kRestForWork * (CpuTimeOfThread() - start)));
    }
  }).detach();
}

std::string TextOf(const std::optional<Address>& address) {
  return address ? address->ToString() : "";
}

}  // namespace

Server::Server(Settings settings) : settings_(std::move(settings)) {}

absl::Status Server::Start() {
  GPSERVE_RETURN_IF_ERROR(certificates_.Load());
  GPSERVE_RETURN_IF_ERROR(store_.Prepare(settings_.access.read_only));
  WatchGauges();
  GPSERVE_RETURN_IF_ERROR(OpenPorts());
  EverySecond([this] { CheckStore(); });
  std::thread([this] { registry_.Follow(); }).detach();
  if (certificates_.enabled()) EverySecond([this] { certificates_.Renew(); });
  std::thread([this] {
    LowerPriority();
    registry_.Audit(settings_.access.read_only);
  }).detach();
  return absl::OkStatus();
}

void Server::Drain() {
  health_.SetServing(false);
  Log(Level::kInfo, "draining");
  std::this_thread::sleep_for(settings_.drain_delay);
  if (!gates_.Drain(settings_.drain_timeout)) Log(Level::kWarning, "drain_timed_out");
  Log(Level::kInfo, "stopped");
}

void Server::WatchGauges() {
  const Loader& loader = registry_.loader();
  metrics_.Watch("gpserve_calls_in_progress", "Predictions and other reads being answered",
                 [&] { return service_.queries().calls.used(); });
  metrics_.Watch("gpserve_fits_running", "Fits that are running", [&] { return fits_.running(); });
  metrics_.Watch("gpserve_fits_waiting", "Fits in the queue", [&] { return fits_.waiting(); });
  metrics_.Watch("gpserve_models_loaded", "Versions in memory",
                 [&] { return loader.size().count; });
  metrics_.Watch("gpserve_models_unreadable", "Versions known to be damaged or too new",
                 [&] { return loader.damaged(); });
  metrics_.Watch("gpserve_model_loads_total", "Versions read from the store",
                 [&] { return loader.loads(); });
  metrics_.Watch("gpserve_model_bytes", "Memory of the versions in memory",
                 [&] { return loader.size().bytes; });
  metrics_.Watch("gpserve_call_bytes", "Memory reserved for requests, replies and uploads", [&] {
    return service_.queries().memory.used() + service_.changes().memory.used();
  });
  metrics_.Watch("gpserve_store_available", "1 unless the store is gone or unreadable",
                 [&] { return health_.store_available(); });
  metrics_.Watch("gpserve_memory_limit_bytes", "Memory that the server plans for",
                 [&] { return settings_.machine.memory_bytes; });
  metrics_.Watch("process_resident_memory_bytes", "Resident memory", ResidentBytes);
}

absl::Status Server::OpenPorts() {
  std::optional<Address> metrics = settings_.metrics_address;
  if (metrics) {
    CompareInTheBackground(service_.traffic(), service_.queries().memory);
    metrics_.WatchDrift(service_.traffic());
    metrics_.WatchLateLabels(service_.late_labels());
    GPSERVE_ASSIGN_OR_RETURN(metrics->port, metrics_.Expose(metrics->ToString()));
  }
  GPSERVE_ASSIGN_OR_RETURN(const Address api, api_.Start(settings_.listener, certificates_));
  std::optional<Address> probes = settings_.health_address;
  if (probes) {
    const ListenerOptions small{
        .address = *probes, .message_bytes = 1 << 10, .buffer_bytes = 64 << 20};
    GPSERVE_ASSIGN_OR_RETURN(probes, probes_.Start(small, Certificates({})));
  }
  std::optional<Address> http;
  if (settings_.http) {
    http_api_.emplace(service_.Routes(), registry_, health_, gates_, settings_.pages);
    http_.emplace(*settings_.http, certificates_, std::bind_front(&HttpApi::Handle, &*http_api_));
    GPSERVE_ASSIGN_OR_RETURN(http, http_->Start());
  }

  WarnOfExposure();
  health_.SetServing(true);
  Log(Level::kInfo, "serving",
      {{"address", api.ToString()},
       {"http", TextOf(http)},
       {"health", TextOf(probes)},
       {"metrics", TextOf(metrics)},
       {"store", settings_.store},
       {"threads", settings_.machine.cores},
       {"memory_mb", settings_.machine.memory_bytes >> 20}});
  return absl::OkStatus();
}

void Server::WarnOfExposure() const {
  const bool is_local = settings_.listener.address.IsLoopback() &&
                        (!settings_.http || settings_.http->address.IsLoopback());
  if (is_local || certificates_.is_mutual()) return;
  if (settings_.access.tokens.empty()) {
    Log(Level::kWarning, "insecure", {{"risk", "anyone who can reach the port has full access"}});
  } else if (!certificates_.enabled()) {
    Log(Level::kWarning, "insecure",
        {{"risk", "without TLS, tokens and data travel in the clear"}});
  }
}

void Server::CheckStore() {
  const absl::Status store = store_.Check();
  if (store.ok() == health_.store_available()) return;
  health_.SetStoreAvailable(store.ok());
  if (store.ok()) return Log(Level::kInfo, "store_back");
  Log(Level::kError, "store_lost", {{"error", store}});
}

}  // namespace gpserve::server
