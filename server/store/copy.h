#pragma once

#include <ostream>
#include <string>

#include "absl/status/status.h"

namespace gpserve::server {

// Gives one store the versions, aliases and used numbers of another, and writes a line for each
// name. It replaces and deletes no version, so after a failure it can be run again. It goes on past
// a name that fails, unless a store is unavailable.
absl::Status CopyStore(const std::string& from, const std::string& to, std::ostream& report);

}  // namespace gpserve::server
