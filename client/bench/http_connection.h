#pragma once

#include <memory>
#include <string>

#include "client/rpc/connection.h"

namespace gpserve::client {

// A GET, or a POST if it has a body.
struct HttpRequest {
  std::string path;
  std::string json = {};
};

// One connection to a server's HTTP port, for one thread. It is opened again when it has closed.
class HttpConnection {
 public:
  explicit HttpConnection(const Endpoint& endpoint);
  ~HttpConnection();

  // Reads the whole response. A CallFailure unless its status is 200.
  void Send(const HttpRequest& request);

 private:
  class Stream;
  std::unique_ptr<Stream> stream_;
};

}  // namespace gpserve::client
