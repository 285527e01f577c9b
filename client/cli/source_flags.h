#pragma once

#include <string>

#include "CLI/CLI.hpp"
#include "client/input/source.h"

namespace gpserve::client {

// Gives a command the argument FILE, which it returns, and the flags that say how to read one.
CLI::Option* AddRows(
    CLI::App& command, Source& source,
    const std::string& help =
        "A CSV or .xlsx file, - for standard input, or one row as COLUMN=VALUE ...");

// Gives a command --bad-rows, whose choices are an error and this remedy.
void AddBadRows(CLI::App& command, Source& source, v1::BadRows remedy, const std::string& help);

}  // namespace gpserve::client
