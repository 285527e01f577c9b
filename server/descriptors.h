#pragma once

#include <cstddef>

// Each connection takes a file descriptor. descriptors.cc also intercepts gRPC's calls of accept4.
namespace gpserve::server {

// Raises the soft limit, which is usually 1,024, to the hard one. Returns how many descriptors the
// connections of all ports may take together. The rest are kept for files.
size_t AllowManyConnections();

}  // namespace gpserve::server
