#pragma once

#include <string>

#include "files/row_reader.h"

namespace gpserve::files {

// What the kind of file, which core never sees, says of its decimal mark; or nothing.
std::string DecimalMarkOf(RowReader& reader);

}  // namespace gpserve::files
