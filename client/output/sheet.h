#pragma once

#include <unistd.h>

#include "client/messages.h"
#include "files/sheet.h"

namespace gpserve::client {

// Aligned columns on a terminal, and otherwise CSV.
inline Format DefaultFormat() {
  return isatty(STDOUT_FILENO) != 0 ? Format::kAligned : Format::kCsv;
}

}  // namespace gpserve::client
