#include "server/settings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/base/secret.h"

namespace gpserve::server {
namespace {

constexpr size_t kMebibyte = 1 << 20;

// CLI11's validators would do, but recent releases skip an invalid environment value in silence.
absl::Status CheckRanges(const Flags& flags) {
  struct Range {
    const char* flag;
    double value;
    double lowest;
    double highest;
  };
  const auto whole = [](const char* flag, int value, int lowest, int highest) {
    return Range{flag, 1.0 * value, 1.0 * lowest, 1.0 * highest};
  };
  for (const auto& [flag, value, lowest, highest] : {
           whole("--threads", flags.threads, 0, 1'024),
           whole("--memory-mb", flags.memory_mb, 0, 100'000'000),
           whole("--max-message-mb", flags.max_message_mb, 1, 2'047),
           whole("--max-calls", flags.max_calls, 1, 100'000),
           whole("--max-http-connections", flags.max_http_connections, 1, 100'000),
           whole("--max-running-fits", flags.max_running_fits, 1, 1'024),
           whole("--max-waiting-fits", flags.max_waiting_fits, 0, 100'000),
           whole("--max-loaded-models", flags.max_loaded_models, 1, 100'000'000),
           Range{"--max-connection-age", flags.max_connection_age, 0, 86'400},
           Range{"--http-idle-timeout", flags.http_idle_timeout, 1, 86'400},
           Range{"--drain-delay", flags.drain_delay, 0, 86'400},
           Range{"--drain-timeout", flags.drain_timeout, 0, 86'400},
       }) {
    if (value >= lowest && value <= highest) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("%s must be from %.0f to %.0f", flag, lowest, highest));
  }
  return absl::OkStatus();
}

absl::Status ChooseLogging(const Flags& flags, Settings& settings) {
  constexpr std::array<std::string_view, 4> kLevels = {"debug", "info", "warning", "error"};
  const auto* level = std::ranges::find(kLevels, flags.log_level);
  if (level == kLevels.end()) {
    return absl::InvalidArgumentError("--log-level must be debug, info, warning or error");
  }
  if (flags.log_format != "text" && flags.log_format != "json") {
    return absl::InvalidArgumentError("--log-format must be text or json");
  }
  settings.log_level = static_cast<Level>(level - kLevels.begin());
  settings.log_json = flags.log_format == "json";
  return absl::OkStatus();
}

absl::Status ReadCredentials(const Flags& flags, Settings& settings) {
  if (flags.tls_cert.empty() != flags.tls_key.empty() ||
      (flags.tls_cert.empty() && !flags.tls_client_ca.empty())) {
    return absl::InvalidArgumentError("TLS needs both --tls-cert and --tls-key");
  }
  settings.tls = {flags.tls_cert, flags.tls_key, flags.tls_client_ca};
  settings.access.read_only = flags.read_only;
  settings.access.open_readiness = flags.open_readiness;
  if (flags.token_file.empty()) return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(const std::string text, ReadSecret("--token-file", flags.token_file));
  auto tokens = ParseTokens(text);
  if (!tokens.ok()) return About("--token-file " + flags.token_file, tokens.status());
  settings.access.tokens = *std::move(tokens);
  return absl::OkStatus();
}

absl::Status CheckExposure(const Flags& flags, const Address& address) {
  const bool authenticates = !flags.token_file.empty() || !flags.tls_client_ca.empty();
  if (address.IsLoopback() || authenticates || flags.insecure) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "refusing to listen on %s, beyond loopback, without authentication. Either\n"
      "  authenticate clients:  --token-file FILE (GPSERVE_TOKEN_FILE), with lines of\n"
      "                         'write TOKEN' or 'predict TOKEN', or --tls-client-ca FILE\n"
      "  or trust the network:  --insecure (GPSERVE_INSECURE=1)",
      address.ToString()));
}

absl::Status ChooseAddresses(const Flags& flags, Settings& settings) {
  GPSERVE_ASSIGN_OR_RETURN(settings.listener.address, Address::Parse(flags.listen));
  GPSERVE_RETURN_IF_ERROR(CheckExposure(flags, settings.listener.address));
  if (!flags.health_listen.empty()) {
    GPSERVE_ASSIGN_OR_RETURN(settings.health_address, Address::Parse(flags.health_listen));
  }
  if (flags.metrics_listen.empty()) return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(settings.metrics_address, Address::Parse(flags.metrics_listen));
  return CheckExposure(flags, *settings.metrics_address);
}

// Fixed shares, so that no kind of work can take the memory of another.
void ShareOut(const Flags& flags, Settings& settings) {
  Machine& machine = settings.machine = MeasureMachine(flags.cgroup_root);
  if (flags.threads > 0) machine.cores = flags.threads;
  if (flags.memory_mb > 0) machine.memory_bytes = flags.memory_mb * kMebibyte;
  const auto percent = [&](size_t share) { return machine.memory_bytes / 100 * share; };

  settings.models = {.count = static_cast<size_t>(flags.max_loaded_models), .bytes = percent(20)};
  settings.fits = {.running = static_cast<size_t>(flags.max_running_fits),
                   .waiting = static_cast<size_t>(flags.max_waiting_fits),
                   .threads = machine.cores,
                   .memory_bytes = percent(45)};
  settings.calls = {.queries = static_cast<size_t>(flags.max_calls),
                    .query_bytes = percent(10),
                    .upload_bytes = percent(15)};
  settings.listener.message_bytes = flags.max_message_mb * kMebibyte;
  settings.listener.buffer_bytes = std::max(percent(10), 4 * settings.listener.message_bytes);
}

std::chrono::milliseconds Milliseconds(double seconds) {
  return std::chrono::milliseconds(std::llround(seconds * 1000));
}

absl::Status ChooseHttp(const Flags& flags, size_t connections, Settings& settings) {
  if (flags.http_listen.empty()) return absl::OkStatus();
  GPSERVE_ASSIGN_OR_RETURN(const Address address, Address::Parse(flags.http_listen));
  GPSERVE_RETURN_IF_ERROR(CheckExposure(flags, address));
  settings.http = {.address = address,
                   .body_bytes = settings.listener.message_bytes,
                   .connections = std::min<size_t>(flags.max_http_connections, connections / 2),
                   .connection_age = settings.listener.connection_age,
                   .longest_idle = Milliseconds(flags.http_idle_timeout)};
  // A page that uses DNS rebinding has no token, and fails a TLS handshake.
  const bool any_host = !flags.token_file.empty() || !flags.tls_cert.empty();
  GPSERVE_ASSIGN_OR_RETURN(
      settings.pages, PagePolicy::Parse(flags.http_origins, any_host ? "*" : flags.http_hosts));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Settings> MakeSettings(const Flags& flags, size_t connections) {
  if (flags.store.empty()) return absl::InvalidArgumentError("say where models go: --store DIR");
  GPSERVE_RETURN_IF_ERROR(CheckRanges(flags));
  Settings settings = {};
  settings.store = flags.store;
  settings.listener.connection_age = Milliseconds(flags.max_connection_age);
  settings.drain_delay = Milliseconds(flags.drain_delay);
  settings.drain_timeout = Milliseconds(flags.drain_timeout);
  GPSERVE_RETURN_IF_ERROR(ChooseLogging(flags, settings));
  GPSERVE_RETURN_IF_ERROR(ChooseAddresses(flags, settings));
  GPSERVE_RETURN_IF_ERROR(ReadCredentials(flags, settings));
  ShareOut(flags, settings);
  GPSERVE_RETURN_IF_ERROR(ChooseHttp(flags, connections, settings));
  return settings;
}

}  // namespace gpserve::server
