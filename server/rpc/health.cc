#include "server/rpc/health.h"

#include <utility>

#include "server/rpc/service.h"

namespace gpserve::server {

Route Health::CheckRoute() {
  return {kName, "Check", Right::kNone, checks_, false, Unary(this, &Health::Check)};
}

Health::Reply::ServingStatus Health::StatusOf(const std::string& service) const {
  if (!service.empty() && service != Service::kName) return Reply::SERVICE_UNKNOWN;
  return serving_ && (service.empty() || store_available_) ? Reply::SERVING : Reply::NOT_SERVING;
}

Health::Subscription Health::Subscribe(std::function<void()> notify) {
  const std::lock_guard lock(mutex_);
  return subscribers_.insert(subscribers_.end(), std::move(notify));
}

void Health::Unsubscribe(Subscription subscription) {
  const std::lock_guard lock(mutex_);
  subscribers_.erase(subscription);
}

absl::Status Health::Check(Call&, Request& request, Reply& reply) {
  reply.set_status(StatusOf(request.service()));
  if (reply.status() != Reply::SERVICE_UNKNOWN) return absl::OkStatus();
  return absl::NotFoundError("there is no service " + Quoted(request.service()));
}

void Health::Set(std::atomic<bool>& fact, bool value) {
  if (fact.exchange(value) == value) return;
  const std::lock_guard lock(mutex_);
  for (const auto& notify : subscribers_) notify();
}

}  // namespace gpserve::server
