#include <cstdlib>
#include <iostream>
#include <utility>

#include "server/base/log.h"
#include "server/blas_kernels.h"
#include "server/descriptors.h"
#include "server/flags.h"
#include "server/machine.h"
#include "server/server.h"
#include "server/settings.h"
#include "server/signals.h"
#include "server/store/copy.h"

namespace gpserve::server {
namespace {

void ExitIfFailed(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << "gpserve-server: " << status.message() << '\n';
  std::_Exit(EXIT_FAILURE);
}

// It exits without unwinding, as Server asks. The store is safe at every moment.
[[noreturn]] void Run(const Flags& flags) {
  absl::StatusOr<Settings> settings = MakeSettings(flags, AllowManyConnections());
  ExitIfFailed(settings.status());
  StartLogging(settings->log_level, settings->log_json);
  KeepFreedMemory(settings->machine.memory_bytes);
  CatchSignals();

  Server server(*std::move(settings));
  ExitIfFailed(server.Start());
  AwaitStopSignal();
  server.Drain();
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace gpserve::server

int main(int argc, char** argv) {
  gpserve::server::RestartForBetterBlasKernels(argv);
  gpserve::server::Flags flags;
  if (const auto status = gpserve::server::ParseFlags(argc, argv, flags)) return *status;
  if (flags.copy_store.empty()) gpserve::server::Run(flags);
  gpserve::server::ExitIfFailed(
      gpserve::server::CopyStore(flags.copy_store[0], flags.copy_store[1], std::cout));
}
