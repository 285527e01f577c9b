#include "server/http/connection.h"

#include <array>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <exception>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/log.h"
#include "server/http/http_error.h"

namespace gpserve::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Error = boost::system::error_code;
using Clock = TimedSocket::Clock;

// Longer than load balancers keep an idle connection, so that they are the ones to close it.
constexpr std::chrono::seconds kLongestIdle(75);
// For a handshake, for the head of a request, and for a pause in a body.
constexpr std::chrono::seconds kPatience(5);
constexpr std::chrono::seconds kLinger(2);
constexpr size_t kLeastBytesPerSecond = 16 << 10;
constexpr size_t kHeadBytes = 16 << 10;

// The bytes of a connection, with TLS or without.
class Wire {
 public:
  explicit Wire(TimedSocket::Socket& socket) : socket_(socket) {}

  TimedSocket& socket() { return socket_; }

  bool Handshake(asio::ssl::context& context) {
    socket_.Allow(kPatience);
    Error error;
    tls_.emplace(socket_, context).handshake(asio::ssl::stream_base::server, error);
    return !error;
  }

  // Each byte of a body buys a little more time.
  void Reward(size_t bytes) {
    socket_.Extend(std::chrono::microseconds(bytes * 1'000'000 / kLeastBytesPerSecond), kPatience);
  }

  // Closing a socket with unread bytes resets it, which can destroy a response on its way.
  void Linger() {
    Error error;
    socket_.Allow(kLinger);
    if (tls_) tls_->shutdown(error);
    socket_.lowest_layer().shutdown(asio::socket_base::shutdown_send, error);
    for (std::array<char, kHeadBytes> ignored; !error;)
      socket_.read_some(asio::buffer(ignored), error);
  }

  template <typename Buffers>
  size_t read_some(const Buffers& buffers, Error& error) {
    return tls_ ? tls_->read_some(buffers, error) : socket_.read_some(buffers, error);
  }

  template <typename Buffers>
  size_t write_some(const Buffers& buffers, Error& error) {
    return tls_ ? tls_->write_some(buffers, error) : socket_.write_some(buffers, error);
  }

  // Beast wants the forms that throw to be declared, but never calls them.
  template <typename Buffers>
  size_t read_some(const Buffers& buffers);
  template <typename Buffers>
  size_t write_some(const Buffers& buffers);

 private:
  TimedSocket socket_;
  std::optional<asio::ssl::stream<TimedSocket&>> tls_;
};

std::string_view View(boost::beast::string_view text) { return {text.data(), text.size()}; }
boost::beast::string_view BeastView(std::string_view text) { return {text.data(), text.size()}; }

class BeastExchange final : public Exchange {
 public:
  BeastExchange(Wire& wire, boost::beast::flat_buffer& buffer, size_t body_bytes)
      : wire_(wire), buffer_(buffer), body_bytes_(body_bytes) {
    parser_.header_limit(kHeadBytes);
    parser_.body_limit(body_bytes);
  }

  absl::Status ReadHead() {
    wire_.socket().Allow(kPatience);
    Error error;
    http::read_header(wire_, buffer_, parser_, error);
    GPSERVE_RETURN_IF_ERROR(Explain(error));
    // The end of such a body cannot be found, so the next request could not be either.
    if (!parser_.chunked() && !Header("Transfer-Encoding").empty()) {
      return absl::InvalidArgumentError("the only Transfer-Encoding is chunked");
    }
    return absl::OkStatus();
  }

  bool keeps_alive() const { return keeps_alive_; }

  std::string_view method() const override {
    return is_head() ? "GET" : View(parser_.get().method_string());
  }

  std::string_view path() const override {
    const std::string_view target = View(parser_.get().target());
    return target.substr(0, target.find('?'));
  }

  std::string_view query() const override {
    const std::string_view target = View(parser_.get().target());
    return target.substr(std::min(path().size() + 1, target.size()));
  }

  std::string_view Header(std::string_view name) const override {
    return View(parser_.get()[BeastView(name)]);
  }

  absl::StatusOr<std::string> ReadBody(Lease& memory) override {
    wire_.socket().Allow(kPatience);
    Error error;
    if (boost::beast::iequals(BeastView(Header("Expect")), "100-continue")) {
      asio::write(wire_, asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")), error);
    }
    std::string& body = parser_.get().body();
    while (!error && !parser_.is_done()) {
      const size_t before = body.size();
      http::read_some(wire_, buffer_, parser_, error);
      wire_.Reward(body.size() - before);
      // Twice, for the moment when it outgrows its room.
      GPSERVE_RETURN_IF_ERROR(memory.Grow(2 * (body.size() - before)));
    }
    GPSERVE_RETURN_IF_ERROR(Explain(error));
    return std::move(body);
  }

  bool ClientHasGone() const override { return wire_.socket().PeerHasClosed(); }

  void SetHeader(std::string_view name, std::string_view value) override {
    response_.set(BeastView(name), BeastView(value));
  }

  void CloseAfterwards() override { keeps_alive_ = false; }

  void Respond(int status, std::string json) override {
    keeps_alive_ = keeps_alive_ && parser_.is_done() && parser_.keep_alive();
    if (parser_.is_header_done()) response_.version(parser_.get().version());
    response_.result(status);
    response_.keep_alive(keeps_alive_);
    if (response_.count(http::field::content_type) == 0)
      response_.set(http::field::content_type, "application/json");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.content_length(json.size());
    if (!is_head()) response_.body() = std::move(json);

    wire_.socket().Allow(kPatience);
    Error error;
    for (http::response_serializer<http::string_body> parts(response_);
         !error && !parts.is_done();) {
      wire_.Reward(http::write_some(wire_, parts, error));
    }
    if (error) keeps_alive_ = false;
  }

 private:
  bool is_head() const { return parser_.get().method() == http::verb::head; }

  absl::Status Explain(const Error& error) const {
    if (!error) return absl::OkStatus();
    if (error == asio::error::timed_out) {
      return WithHttpStatus(HttpStatus::kRequestTimeout,
                            absl::DeadlineExceededError("the request came too slowly"));
    }
    if (error == http::error::body_limit) {
      return absl::ResourceExhaustedError(absl::StrFormat(
          "the body is over the limit of %d bytes (--max-message-mb)", body_bytes_));
    }
    if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      return WithHttpStatus(HttpStatus::kHeadTooLarge,
                            absl::ResourceExhaustedError(absl::StrFormat(
                                "the headers are over the limit of %d bytes", kHeadBytes)));
    }
    return absl::InvalidArgumentError("this is not a whole HTTP/1.1 request: " + error.message());
  }

  Wire& wire_;
  boost::beast::flat_buffer& buffer_;
  const size_t body_bytes_;
  http::request_parser<http::string_body> parser_;
  http::response<http::string_body> response_;
  bool keeps_alive_ = true;
};

bool AwaitRequest(Wire& wire, boost::beast::flat_buffer& buffer) {
  if (buffer.size() > 0) return true;
  wire.socket().Allow(kLongestIdle);
  Error error;
  buffer.commit(wire.read_some(buffer.prepare(kHeadBytes), error));
  return !error;
}

}  // namespace

void ServeConnection(TimedSocket::Socket& socket, Seats::Seat& seat, const Site& site) try {
  const Clock::time_point opened = Clock::now();
  const auto age = site.options.connection_age;
  Wire wire(socket);
  const auto tls = site.certificates.context();
  if (tls && !wire.Handshake(*tls)) return;

  boost::beast::flat_buffer buffer(2 * kHeadBytes);
  while (AwaitRequest(wire, buffer)) {
    BeastExchange exchange(wire, buffer, site.options.body_bytes);
    if (const absl::Status head = exchange.ReadHead(); !head.ok()) {
      exchange.CloseAfterwards();
      RespondWithError(exchange, head);
    } else {
      if (!seat.SetBusy(true)) return;
      if (age.count() > 0 && Clock::now() > opened + age) exchange.CloseAfterwards();
      site.handler(exchange);
      seat.SetBusy(false);
    }
    if (!exchange.keeps_alive()) return wire.Linger();
  }
} catch (const std::exception& error) {
  Log(Level::kError, "connection_failed", {{"error", error.what()}});
}

}  // namespace gpserve::server
