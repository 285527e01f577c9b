#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace gpserve::server {

// The command line and the environment, as given. `gpserve-server --help` explains each.
struct Flags {
  std::string listen = "127.0.0.1:50051";
  std::string store;
  std::vector<std::string> copy_store;  // empty, or from and to
  std::string http_listen;
  std::string health_listen;
  std::string metrics_listen;

  std::string token_file;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string http_origins;
  std::string http_hosts;
  bool read_only = false;
  bool open_readiness = false;
  bool insecure = false;

  int threads = 0;
  int memory_mb = 0;
  int max_message_mb = 64;
  int max_calls = 256;
  int max_http_connections = 1'024;
  int max_running_fits = 1;
  int max_waiting_fits = 32;
  int max_loaded_models = 10'000;
  std::string cgroup_root = "/sys/fs/cgroup";

  double max_connection_age = 0;
  // Longer than load balancers keep one, so that they are the ones to close it. Google's takes 600.
  double http_idle_timeout = 620;
  double drain_delay = 0;
  double drain_timeout = 25;
  std::string log_level = "info";
  std::string log_format = "text";
};

// Returns an exit status if the program should end, having printed the help or the mistake.
std::optional<int> ParseFlags(int argc, char** argv, Flags& flags);

}  // namespace gpserve::server
