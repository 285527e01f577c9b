#pragma once

#include <poll.h>

#include <algorithm>
#include <boost/asio/generic/stream_protocol.hpp>
#include <chrono>

namespace gpserve::server {

// A socket whose reads and writes wait only until a deadline. Asio's blocking ones have none.
class TimedSocket {
 public:
  using Socket = boost::asio::generic::stream_protocol::socket;
  using Clock = std::chrono::steady_clock;
  using Error = boost::system::error_code;

  explicit TimedSocket(Socket& socket) : socket_(socket) { socket_.non_blocking(true); }

  void Allow(Clock::duration time) { deadline_ = Clock::now() + time; }
  // Adds to the time that is left, up to `most`.
  void Extend(Clock::duration time, Clock::duration most) {
    deadline_ = std::min(deadline_ + time, Clock::now() + most);
  }

  bool PeerHasClosed() const {
    pollfd state = {socket_.native_handle(), POLLRDHUP, 0};
    return poll(&state, 1, 0) > 0;
  }

  // The rest is what Asio and Beast ask of a stream.
  using lowest_layer_type = Socket::lowest_layer_type;
  using executor_type = Socket::executor_type;
  lowest_layer_type& lowest_layer() { return socket_.lowest_layer(); }
  executor_type get_executor() { return socket_.get_executor(); }

  template <typename Buffers>
  size_t read_some(const Buffers& buffers, Error& error) {
    while (Await(POLLIN, error)) {
      const size_t bytes = socket_.read_some(buffers, error);
      if (!WouldBlock(error)) return bytes;
    }
    return 0;
  }

  template <typename Buffers>
  size_t write_some(const Buffers& buffers, Error& error) {
    size_t bytes = socket_.write_some(buffers, error);
    while (WouldBlock(error) && Await(POLLOUT, error)) bytes = socket_.write_some(buffers, error);
    return bytes;
  }

 private:
  static bool WouldBlock(const Error& error) { return error == boost::asio::error::would_block; }

  bool Await(short event, Error& error) const {
    pollfd state = {socket_.native_handle(), event, 0};
    for (auto now = Clock::now(); now < deadline_; now = Clock::now()) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - now);
      if (poll(&state, 1, static_cast<int>(left.count())) > 0) return true;
    }
    error = boost::asio::error::timed_out;
    return false;
  }

  Socket& socket_;
  Clock::time_point deadline_;
};

}  // namespace gpserve::server
