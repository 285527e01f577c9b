#pragma once

#include <string>

#include "client/input/row_reader.h"

namespace gpserve::client {

// What the kind of file, which the server never sees, says of its decimal mark; or nothing.
// The Python client's files.py follows the same rule.
std::string DecimalMarkOf(RowReader& reader);

}  // namespace gpserve::client
