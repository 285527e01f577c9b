#include "server/http/http_call.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "server/http/http_error.h"

namespace gpserve::server {
namespace {

// A look at the socket is a system call, which a quick call never needs.
constexpr std::chrono::milliseconds kTimeBetweenLooks(2);
constexpr double kLongestTimeoutSeconds = 1e8;

absl::Status Unsupported(const char* message) {
  return WithHttpStatus(HttpStatus::kUnsupportedMediaType, absl::InvalidArgumentError(message));
}

// No type at all is allowed, because Triton's client sends none. A web page's form always has one.
absl::Status CheckIsJson(const Exchange& exchange) {
  const std::string_view header = exchange.Header("Content-Type");
  const std::string type(header.substr(0, header.find(';')));
  if (!type.empty() &&
      !absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(type), "application/json")) {
    return Unsupported(
        R"(send "Content-Type: application/json", as curl --json does, or under /v1 "text/csv")");
  }
  const std::string_view encoding = exchange.Header("Content-Encoding");
  if (!encoding.empty() && encoding != "identity") return Unsupported("send it uncompressed");
  return absl::OkStatus();
}

}  // namespace

HttpCall::HttpCall(Exchange& exchange, Budget& memory)
    : Call(memory), exchange_(exchange), next_look_(Clock::now() + kTimeBetweenLooks) {}

void HttpCall::Serve(Exchange& exchange, const Gate& gate, Work work) {
  HttpCall call(exchange,
                gate.route().lane.memory);  // It keeps its memory until the reply is sent.
  const absl::Status status =
      gate.Pass(call, exchange.Header("Authorization"), [&] { return call.Do(work); });
  if (status.ok()) return exchange.Respond(200, std::move(call.reply_));
  call.memory().Release();
  RespondWithError(exchange, status);
}

absl::Status HttpCall::Do(Work work) {
  GPSERVE_RETURN_IF_ERROR(SetDeadline());
  absl::StatusOr<std::string> reply = work(*this);
  if (absl::IsCancelled(reply.status()) && Clock::now() >= deadline_) {
    return absl::DeadlineExceededError("the call took longer than its Request-Timeout");
  }
  GPSERVE_ASSIGN_OR_RETURN(reply_, std::move(reply));
  return absl::OkStatus();
}

absl::Status HttpCall::SetDeadline() {
  const std::string header(exchange_.Header("Request-Timeout"));
  if (header.empty()) return absl::OkStatus();
  double seconds = 0;
  const bool is_valid =
      absl::SimpleAtod(header, &seconds) && seconds > 0 && seconds <= kLongestTimeoutSeconds;
  if (!is_valid) return absl::InvalidArgumentError("Request-Timeout must be seconds, such as 2.5");
  deadline_ =
      Clock::now() + std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(seconds));
  return absl::OkStatus();
}

absl::StatusOr<std::string> HttpCall::ReadBody() {
  GPSERVE_RETURN_IF_ERROR(CheckIsJson(exchange_));
  GPSERVE_ASSIGN_OR_RETURN(std::string body, exchange_.ReadBody(memory()));
  if (Abandoned()) return absl::CancelledError();
  return body;
}

absl::StatusOr<std::string> HttpCall::Run(const Route& route, Reader read, Writer write) {
  read_ = &read;
  write_ = &write;
  const absl::Status status = route.handle(*this);
  read_ = nullptr;
  write_ = nullptr;
  GPSERVE_RETURN_IF_ERROR(status);
  return std::move(reply_);
}

absl::StatusOr<bool> HttpCall::Read(google::protobuf::Message& request) {
  if (read_ == nullptr) return false;
  GPSERVE_RETURN_IF_ERROR((*std::exchange(read_, nullptr))(request));
  return true;
}

absl::Status HttpCall::Write(const google::protobuf::Message& reply) {
  GPSERVE_ASSIGN_OR_RETURN(reply_, (*write_)(reply));
  return absl::OkStatus();
}

bool HttpCall::Abandoned() const {
  const auto now = Clock::now();
  if (now >= next_look_.load()) {
    next_look_ = now + kTimeBetweenLooks;
    if (exchange_.ClientHasGone()) gone_ = true;
  }
  return gone_ || now >= deadline_;
}

}  // namespace gpserve::server
