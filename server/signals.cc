#include "server/signals.h"

#include <semaphore.h>

#include <csignal>

namespace gpserve::server {
namespace {

sem_t stop_asked;

// A handler and not sigwait, because OpenBLAS starts threads before main could block the signals.
void AskToStop(int /*signal*/) { sem_post(&stop_asked); }

}  // namespace

void CatchSignals() {
  sem_init(&stop_asked, 0, 0);
  std::signal(SIGTERM, AskToStop);
  std::signal(SIGINT, AskToStop);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void AwaitStopSignal() {
  while (sem_wait(&stop_asked) != 0) continue;
}

}  // namespace gpserve::server
