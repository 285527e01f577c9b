#include "server/http/connection.h"

#include <array>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <ctime>
#include <exception>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "core/data/errors.h"
#include "server/base/log.h"
#include "server/http/http_error.h"

namespace gpserve::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Error = boost::system::error_code;
using Clock = TimedSocket::Clock;

// For a handshake, for the head of a request, and for a pause in a body.
constexpr std::chrono::seconds kPatience(5);
constexpr std::chrono::seconds kLinger(2);
constexpr size_t kLeastBytesPerSecond = 16 << 10;
constexpr unsigned kHttp11 = 11;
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

  // Each byte of a body extends the deadline a little.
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

// Formatting takes longer than a prediction, so it is done once a second.
const std::string& DateOfNow() {
  thread_local std::pair<std::time_t, std::string> last;
  if (const std::time_t now = std::time(nullptr); now != last.first)
    last = {now, absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::FromTimeT(now),
                                  absl::UTCTimeZone())};
  return last.second;
}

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
    TakeHostFromTarget();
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
    if (parser_.get().version() >= kHttp11 &&
        boost::beast::iequals(BeastView(Header("Expect")), "100-continue")) {
      asio::write(wire_, asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")), error);
    }
    std::string& body = parser_.get().body();
    while (!error && !parser_.is_done()) {
      const size_t before = body.size();
      http::read_some(wire_, buffer_, parser_, error);
      wire_.Reward(body.size() - before);
      // Twice, because a reallocation holds two copies.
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
    response_.set(http::field::date, DateOfNow());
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

  // A target may be a whole URL, whose host then stands for the header's (RFC 9112, section 3.2.2).
  void TakeHostFromTarget() {
    auto& request = parser_.get();
    const size_t scheme = View(request.target()).find("://");
    if (View(request.target()).starts_with('/') || scheme == std::string_view::npos) return;
    const std::string rest(View(request.target()).substr(scheme + 3));
    const size_t path = std::min(rest.find_first_of("/?"), rest.size());
    request.set(http::field::host, rest.substr(0, path));
    request.target(path < rest.size() ? rest.substr(path) : "/");
  }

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

// Some clients send an empty line after a body, which is no part of the next request.
bool AwaitRequest(Wire& wire, boost::beast::flat_buffer& buffer,
                  std::chrono::milliseconds longest) {
  wire.socket().Allow(longest);
  for (Error error; !error; buffer.commit(wire.read_some(buffer.prepare(kHeadBytes), error))) {
    const std::string_view bytes(static_cast<const char*>(buffer.data().data()), buffer.size());
    buffer.consume(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
    if (buffer.size() > 0) return true;
  }
  return false;
}

}  // namespace

void ServeConnection(TimedSocket::Socket& socket, ConnectionSlots::Slot& slot,
                     const Site& site) try {
  const Clock::time_point opened = Clock::now();
  const auto age = site.options.connection_age;
  Wire wire(socket);
  const auto tls = site.certificates.context();
  if (tls && !wire.Handshake(*tls)) return;

  boost::beast::flat_buffer buffer(2 * kHeadBytes);
  while (AwaitRequest(wire, buffer, site.options.longest_idle)) {
    BeastExchange exchange(wire, buffer, site.options.body_bytes);
    if (const absl::Status head = exchange.ReadHead(); !head.ok()) {
      exchange.CloseAfterwards();
      RespondWithError(exchange, head);
    } else {
      if (!slot.SetBusy(true)) return;
      if (age.count() > 0 && Clock::now() > opened + age) exchange.CloseAfterwards();
      site.handler(exchange);
      slot.SetBusy(false);
    }
    if (!exchange.keeps_alive()) return wire.Linger();
  }
} catch (const std::exception& error) {
  Log(Level::kError, "connection_failed", {{"error", error.what()}});
}

}  // namespace gpserve::server
