#include "server/http/http_listener.h"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <exception>
#include <filesystem>
#include <thread>
#include <utility>

#include "server/base/log.h"
#include "server/http/connection.h"

namespace gpserve::server {
namespace {

namespace asio = boost::asio;
using Acceptor = asio::basic_socket_acceptor<asio::generic::stream_protocol>;
using asio::ip::tcp;

// Fills in the port that was chosen.
Acceptor Listen(asio::io_context& io, Address& address) {
  if (address.IsSocketFile()) {
    const std::string path = address.host.substr(address.host.find(':') + 1);
    if (std::filesystem::is_socket(path)) std::filesystem::remove(path);  // as gRPC does
    return asio::local::stream_protocol::acceptor(io, path);
  }
  std::string host = address.host;
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const auto found =
      tcp::resolver(io).resolve(host, std::to_string(address.port), tcp::resolver::passive);
  // Clients of "localhost" all try IPv4, but not all try IPv6.
  const auto v4 = std::find_if(found.begin(), found.end(),
                               [](const auto& each) { return each.endpoint().address().is_v4(); });
  tcp::acceptor acceptor(io, (v4 == found.end() ? found.begin() : v4)->endpoint());
  address.port = acceptor.local_endpoint().port();
  return acceptor;
}

// A socket file has none of these, and needs none.
void Tune(int socket) {
  const auto set = [&](int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // Notice a client that vanished during a fit, in the 80 seconds that gRPC takes.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_KEEPCNT, 4);
}

}  // namespace

class HttpListener::Port {
 public:
  Port(const HttpOptions& options, const Certificates& certificates, HttpHandler handler)
      : site_{options, certificates, std::move(handler)}, slots_(options.connections) {}

  absl::StatusOr<Address> Start() try {
    Address address = site_.options.address;
    acceptor_ = Listen(io_, address);
    std::thread([this] {
      while (true) Accept();
    }).detach();
    return address;
  } catch (const std::exception& error) {
    return absl::UnavailableError("cannot serve HTTP on " + site_.options.address.ToString() +
                                  ": " + error.what());
  }

 private:
  struct Accepted {
    Accepted(ConnectionSlots& slots, TimedSocket::Socket opened)
        : socket(std::move(opened)), slot(slots, socket.native_handle()) {}

    TimedSocket::Socket socket;
    ConnectionSlots::Slot slot;
  };

  void Accept() try {
    auto connection = std::make_unique<Accepted>(slots_, acceptor_.accept());
    Tune(connection->socket.native_handle());
    std::thread([this, connection = std::move(connection)] {
      ServeConnection(connection->socket, connection->slot, site_);
    }).detach();
  } catch (const std::exception& error) {
    // The process has no descriptor or no thread to spare, for now.
    Log(Level::kWarning, "accept_failed", {{"error", error.what()}});
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }

  const Site site_;
  ConnectionSlots slots_;
  asio::io_context io_;
  Acceptor acceptor_{io_};
};

HttpListener::HttpListener(const HttpOptions& options, const Certificates& certificates,
                           HttpHandler handler)
    : port_(std::make_unique<Port>(options, certificates, std::move(handler))) {}

HttpListener::~HttpListener() = default;

absl::StatusOr<Address> HttpListener::Start() { return port_->Start(); }

}  // namespace gpserve::server
