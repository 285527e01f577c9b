#include "server/rpc/pollers.h"

#include <memory>
#include <system_error>
#include <thread>

namespace gpserve::server {
namespace {

// With few, threads would be started and ended all the time under load.
constexpr int kMostPolling = 64;

}  // namespace

bool Pollers::KeepOnePolling() {
  if (int none = 0; !polling_.compare_exchange_strong(none, 1)) return true;
  try {
    std::thread(&Pollers::Poll, this).detach();
    return true;
  } catch (const std::system_error&) {
    --polling_;
    return false;
  }
}

void Pollers::Poll() {
  void* tag = nullptr;
  for (bool succeeded = false; queue_.Next(&tag, &succeeded);) {
    --polling_;
    (*std::unique_ptr<Continuation>(static_cast<Continuation*>(tag)))(succeeded);
    if (polling_ >= kMostPolling) return;
    ++polling_;
  }
}

}  // namespace gpserve::server
