#include "client/cli/endpoint_flags.h"

namespace gpserve::client {

// The server reads GPSERVE_TOKEN_FILE, GPSERVE_INSECURE and GPSERVE_TLS_* as its own, and may share
// an environment.
void AddEndpointFlags(CLI::App& app, Endpoint& endpoint) {
  const auto add = [&](const char* flag, auto& value, const char* type, const char* variable,
                       const char* help) {
    return app.add_option(flag, value, help)->type_name(type)->envname(variable);
  };
  add("--server", endpoint.address, "HOST:PORT", "GPSERVE_SERVER", "Default: 127.0.0.1:50051");
  add("--timeout", endpoint.timeout_seconds, "SECONDS", "GPSERVE_TIMEOUT",
      "A deadline for each call")
      ->check(CLI::Range(0.0, 1e8).description(""));
  add("--retry-seconds", endpoint.retry_seconds, "SECONDS", "GPSERVE_RETRY_SECONDS",
      "How long to keep trying. Default: 60, or 2 if no server has answered yet")
      ->check(CLI::Range(0.0, 1e8).description(""));
  add("--keepalive", endpoint.keepalive_seconds, "SECONDS", "GPSERVE_KEEPALIVE",
      "Ping a silent server this often, or never if 0. Default: 20")
      ->check(CLI::Range(0.0, 1e6).description(""));
  add("--token-file", endpoint.token_file, "FILE", "GPSERVE_CLIENT_TOKEN_FILE",
      "Holds a bearer token");
  app.add_flag("--insecure", endpoint.insecure, "Send the token beyond loopback without TLS")
      ->envname("GPSERVE_CLIENT_INSECURE");
  app.add_flag("--tls", endpoint.tls, "Use TLS, trusting the system's CAs")
      ->envname("GPSERVE_CLIENT_TLS");
  add("--tls-ca", endpoint.tls_ca, "FILE", "GPSERVE_CLIENT_TLS_CA", "Use TLS, trusting this CA");
  CLI::Option* cert = add("--tls-cert", endpoint.tls_cert, "FILE", "GPSERVE_CLIENT_TLS_CERT",
                          "The client's certificate, for mutual TLS");
  cert->needs(
      add("--tls-key", endpoint.tls_key, "FILE", "GPSERVE_CLIENT_TLS_KEY", "Its key")->needs(cert));
}

}  // namespace gpserve::client
