#include "server/rpc/health_watch.h"

#include <utility>

namespace gpserve::server {

HealthWatch::HealthWatch(std::shared_ptr<GrpcStream> stream, Health& health, Budget& watches)
    : stream_(std::move(stream)), health_(health), place_(watches) {}

void HealthWatch::Start() {
  stream_->Read([self = shared_from_this()](bool received) {
    const absl::Status status =
        received ? self->Subscribe() : absl::InvalidArgumentError("the call has no request");
    status.ok() ? self->SendIfChanged() : self->stream_->Finish(status);
  });
}

absl::Status HealthWatch::Subscribe() {
  constexpr size_t kLongestRequest = 1 << 10;
  GPSERVE_RETURN_IF_ERROR(place_.Grow(1));
  GPSERVE_RETURN_IF_ERROR(
      CheckLimit("bytes in a health request", stream_->received.Length(), kLongestRequest));
  Lease memory(health_.lane().memory);
  Health::Request request;
  GPSERVE_RETURN_IF_ERROR(Parse(stream_->received, memory, request));
  stream_->received.Clear();
  service_ = request.service();

  const auto subscription =
      health_.Subscribe([self = shared_from_this()] { self->SendIfChanged(); });
  stream_->AtEnd([&health = health_, subscription] { health.Unsubscribe(subscription); });
  return absl::OkStatus();
}

void HealthWatch::SendIfChanged() {
  const std::lock_guard lock(sending_);
  Health::Reply reply;
  reply.set_status(health_.StatusOf(service_));
  if (is_writing_ || reply.status() == sent_) return;
  is_writing_ = true;
  sent_ = reply.status();
  stream_->io.Write(*Serialise(reply), Then([self = shared_from_this()](bool written) {
    if (!written) return;
    {
      const std::lock_guard done(self->sending_);
      self->is_writing_ = false;
    }
    self->SendIfChanged();
  }));
}

}  // namespace gpserve::server
