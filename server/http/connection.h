#pragma once

#include "server/http/connection_slots.h"
#include "server/http/http_listener.h"
#include "server/http/timed_socket.h"

namespace gpserve::server {

// What the connections of a port share.
struct Site {
  HttpOptions options;
  const Certificates& certificates;
  HttpHandler handler;
};

// Answers requests until the connection is to be closed. It throws nothing.
void ServeConnection(TimedSocket::Socket& socket, ConnectionSlots::Slot& slot, const Site& site);

}  // namespace gpserve::server
