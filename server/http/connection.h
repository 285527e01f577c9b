#pragma once

#include "server/http/http_listener.h"
#include "server/http/seats.h"
#include "server/http/timed_socket.h"

namespace gpserve::server {

// What the connections of a port share.
struct Site {
  HttpOptions options;
  const Certificates& certificates;
  HttpHandler handler;
};

// Answers requests until the connection is to be closed. It throws nothing.
void ServeConnection(TimedSocket::Socket& socket, Seats::Seat& seat, const Site& site);

}  // namespace gpserve::server
