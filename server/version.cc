#include "server/version.h"

namespace gpserve::server {

const char* const kVersion = GPSERVE_VERSION;

}  // namespace gpserve::server
