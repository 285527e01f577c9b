#include "server/flags.h"

#include <cstdlib>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "server/version.h"

namespace gpserve::server {
namespace {

constexpr const char* kExamples = R"(Examples:
  gpserve-server
  gpserve-server --listen 0.0.0.0:50051 --store /var/lib/gpserve \
      --token-file tokens --tls-cert server.crt --tls-key server.key
  gpserve-server --copy-store /var/lib/gpserve s3://my-bucket/gpserve)";

void Declare(CLI::App& app, Flags& flags) {
  std::string group;
  const auto finish = [&](CLI::Option* option) {
    const std::string name = absl::StrReplaceAll(option->get_lnames().front(), {{"-", "_"}});
    option->envname("GPSERVE_" + absl::AsciiStrToUpper(name))->group(group);
  };
  const auto add = [&](const char* name, const char* type, auto& value, const char* help) {
    finish(app.add_option(name, value, help)->type_name(type)->capture_default_str());
  };

  group = "Serving";
  add("--listen", "HOST:PORT", flags.listen, "Where to serve. Port 0 takes any free one");
  add("--store", "STORE", flags.store, "Where models are kept: a folder, or s3://BUCKET/PREFIX");
  add("--http-listen", "HOST:PORT", flags.http_listen, "Where to serve HTTP and JSON as well");
  add("--health-listen", "HOST:PORT", flags.health_listen, "A plain port for health checks alone");
  add("--metrics-listen", "HOST:PORT", flags.metrics_listen, "Where to serve /metrics, over HTTP");

  group = "Security";
  add("--token-file", "FILE", flags.token_file, "Lines of 'write TOKEN' or 'predict TOKEN'");
  add("--tls-cert", "FILE", flags.tls_cert, "The server's certificate chain, in PEM");
  add("--tls-key", "FILE", flags.tls_key, "Its private key, in PEM");
  add("--tls-client-ca", "FILE", flags.tls_client_ca, "Demand client certificates from this CA");
  add("--http-origins", "LIST", flags.http_origins,
      "Sites whose web pages may call, such as https://app.example.com");
  add("--http-hosts", "LIST", flags.http_hosts,
      "Names by which HTTP may be called without tokens or TLS, or *");
  finish(app.add_flag("--read-only", flags.read_only, "Refuse every change to the store"));
  finish(app.add_flag("--open-readiness", flags.open_readiness,
                      "Tell callers without a token whether a model is ready"));
  finish(
      app.add_flag("--insecure", flags.insecure, "Listen beyond loopback without authentication"));

  group = "Limits";
  add("--threads", "N", flags.threads, "Threads for fits. 0 follows the cgroup or the machine");
  add("--memory-mb", "N", flags.memory_mb, "Memory to plan for. 0 follows the cgroup or machine");
  add("--max-message-mb", "N", flags.max_message_mb, "The largest request message");
  add("--max-calls", "N", flags.max_calls, "Predictions and other reads in progress");
  add("--max-http-connections", "N", flags.max_http_connections, "Open HTTP connections");
  add("--max-running-fits", "N", flags.max_running_fits, "Fits at once. They share the threads");
  add("--max-waiting-fits", "N", flags.max_waiting_fits, "Fits in the queue behind them");
  add("--max-loaded-models", "N", flags.max_loaded_models, "Versions kept in memory");
  add("--cgroup-root", "DIR", flags.cgroup_root, "Where cgroups are mounted");

  group = "Operations";
  add("--max-connection-age", "SECONDS", flags.max_connection_age,
      "Have clients reconnect this often, so that they find new replicas. 0 is never");
  add("--http-idle-timeout", "SECONDS", flags.http_idle_timeout,
      "Close an idle HTTP connection after this long. Keep it above a load balancer's");
  add("--drain-delay", "SECONDS", flags.drain_delay,
      "After SIGTERM, keep answering for this long while health says NOT_SERVING");
  add("--drain-timeout", "SECONDS", flags.drain_timeout,
      "Then give calls in progress this long to end");
  add("--log-level", "LEVEL", flags.log_level, "debug, info, warning or error");
  add("--log-format", "FORMAT", flags.log_format, "text or json");
  // It has no variable, since it is a command and not a setting.
  app.add_option("--copy-store", flags.copy_store, "Copy every version and alias, and exit")
      ->expected(2)
      ->option_text("FROM TO")
      ->group(group);
}

}  // namespace

std::optional<int> ParseFlags(int argc, char** argv, Flags& flags) {
  if (const char* home = std::getenv("HOME")) {
    flags.store = std::string(home) + "/.local/share/gpserve";
  }
  CLI::App app("Fits, keeps and serves Gaussian-process models over gRPC and HTTP.",
               "gpserve-server");
  app.set_version_flag("--version", std::string("gpserve-server ") + kVersion);
  app.footer(kExamples);
  Declare(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  return std::nullopt;
}

}  // namespace gpserve::server
