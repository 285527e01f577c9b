#pragma once

#include <cstdio>
#include <string_view>

#include "files/messages.h"

namespace gpserve::client {

// Nearly every file of the command line reads rows, prints a sheet or may fail.
using namespace files;  // NOLINT(google-build-using-namespace)

// Writes one line to standard error.
inline void Note(std::string_view message) {
  fmt::print(stderr, "gpserve: {}\n", Printable(message));
}

}  // namespace gpserve::client
