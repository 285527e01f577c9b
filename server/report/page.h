#pragma once

#include <string>

#include "server/report/findings.h"

namespace gpserve::server {

// A whole web page, which needs no other file and runs no script.
std::string PageOf(const LoadedModel& served, const Findings& findings);

}  // namespace gpserve::server
