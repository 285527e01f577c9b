#include "client/bench/http_connection.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <chrono>
#include <limits>
#include <optional>

#include "client/rpc/credentials.h"
#include "nlohmann/json.hpp"

namespace gpserve::client {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;

constexpr size_t kBytesPerRead = 64 << 10;

asio::ssl::context TlsContext(const Endpoint& endpoint) try {
  asio::ssl::context context(asio::ssl::context::tls_client);
  context.set_verify_mode(asio::ssl::verify_peer);
  endpoint.tls_ca.empty() ? context.set_default_verify_paths()
                          : context.load_verify_file(endpoint.tls_ca);
  if (endpoint.tls_cert.empty()) return context;
  context.use_certificate_chain_file(endpoint.tls_cert);
  context.use_private_key_file(endpoint.tls_key, asio::ssl::context::pem);
  return context;
} catch (const boost::system::system_error& error) {
  throw Failure("cannot use the files of the --tls flags: {}", error.what());
}

CallFailure Refusal(const http::response<http::string_body>& response) {
  const auto body = nlohmann::json::parse(response.body(), nullptr, /*allow_exceptions=*/false);
  const std::string status = fmt::format("HTTP_{}", response.result_int());
  const auto text = [&](const char* key) {
    return body.contains(key) && body[key].is_string() ? body[key].get<std::string>() : status;
  };
  return {text("error"), Printable(text("code")), 0};
}

}  // namespace

class HttpConnection::Stream {
 public:
  explicit Stream(const Endpoint& endpoint)
      : endpoint_(endpoint), headers_("Host: " + endpoint.address + "\r\n") {
    const size_t colon = endpoint.address.rfind(':');
    if (colon == std::string::npos) throw Failure("--http must be HOST:PORT");
    host_ = endpoint.address.substr(0, colon);
    port_ = endpoint.address.substr(colon + 1);
    std::erase_if(host_, [](char c) { return c == '[' || c == ']'; });
    if (const std::string token = Authorization(endpoint); !token.empty()) {
      headers_ += "Authorization: " + token + "\r\n";
    }
    if (endpoint.uses_tls()) context_.emplace(TlsContext(endpoint));
    buffer_.reserve(kBytesPerRead);
  }

  void Send(const HttpRequest& request) {
    deadline_ = Clock::now() + std::chrono::ceil<Clock::duration>(
                                   std::chrono::duration<double>(endpoint_.timeout_seconds));
    if (!socket_.is_open()) Connect();
    const std::string text = fmt::format(
        "{} {} HTTP/1.1\r\n{}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
        request.json.empty() ? "GET" : "POST", request.path, headers_, request.json.size(),
        request.json);
    http::response_parser<http::string_body> parser;
    parser.body_limit(std::numeric_limits<uint32_t>::max());
    const auto exchange = [&](auto& stream) {
      Await([&](auto done) { asio::async_write(stream, asio::buffer(text), done); });
      Await([&](auto done) { http::async_read(stream, buffer_, parser, done); });
    };
    tls_ ? exchange(*tls_) : exchange(socket_);
    if (!parser.keep_alive()) socket_.close();
    if (parser.get().result() != http::status::ok) throw Refusal(parser.get());
  }

 private:
  void Connect() {
    boost::system::error_code error;
    const auto places = tcp::resolver(io_).resolve(host_, port_, error);
    Check(error);
    Await([&](auto done) { asio::async_connect(socket_, places, done); });
    socket_.set_option(tcp::no_delay(true), error);
    buffer_.clear();
    if (!context_) return;
    SSL* session = tls_.emplace(socket_, *context_).native_handle();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host_.c_str()) != 1) {
      SSL_set1_host(session, host_.c_str());
      SSL_set_tlsext_host_name(session, host_.c_str());
    }
    Await([&](auto done) { tls_->async_handshake(asio::ssl::stream_base::client, done); });
  }

  // Only Asio's asynchronous operations can be given a deadline.
  template <typename Start>
  void Await(const Start& start) {
    std::optional<boost::system::error_code> outcome;
    start([&](const boost::system::error_code& error, const auto&...) { outcome = error; });
    io_.restart();
    io_.run_until(deadline_);
    if (outcome) return Check(*outcome);
    socket_.close();
    io_.run();
    throw CallFailure("the server took too long; see --timeout", "DEADLINE_EXCEEDED", 0);
  }

  void Check(const boost::system::error_code& error) {
    if (!error) return;
    socket_.close();
    throw CallFailure(fmt::format("no HTTP server answers at {}. Check the server's --http-listen, "
                                  "and the --tls flags ({})",
                                  endpoint_.address, error.message()),
                      "UNAVAILABLE", 0);
  }

  const Endpoint endpoint_;
  std::string host_;
  std::string port_;
  std::string headers_;
  asio::io_context io_{1};
  tcp::socket socket_{io_};
  std::optional<asio::ssl::context> context_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  boost::beast::flat_buffer buffer_;
  Clock::time_point deadline_;
};

HttpConnection::HttpConnection(const Endpoint& endpoint)
    : stream_(std::make_unique<Stream>(endpoint)) {}

HttpConnection::~HttpConnection() = default;

void HttpConnection::Send(const HttpRequest& request) { stream_->Send(request); }

}  // namespace gpserve::client
