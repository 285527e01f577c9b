#pragma once

#include <string>

#include "client/rpc/connection.h"

namespace gpserve::client {

// The value of the authorization header, or nothing if there is no token. It is a Failure if the
// token would leave this machine in the clear, unless the endpoint is marked insecure.
std::string Authorization(const Endpoint& endpoint);

}  // namespace gpserve::client
