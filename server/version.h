#pragma once

namespace gpserve::server {

extern const char* const kVersion;

}  // namespace gpserve::server
