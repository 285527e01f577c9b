#pragma once

#include "CLI/CLI.hpp"
#include "client/rpc/connection.h"

namespace gpserve::client {

// The flags that say where the server is, and who is calling.
void AddEndpointFlags(CLI::App& app, Endpoint& endpoint);

}  // namespace gpserve::client
