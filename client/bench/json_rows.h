#pragma once

#include <string>

#include "gpserve/v1/gpserve.pb.h"

namespace gpserve::client {

// A request as a program would send it over HTTP. `request` must lack its table, which becomes
// "rows", a list of objects.
std::string WithJsonRows(const google::protobuf::Message& request, const v1::Table& table);

}  // namespace gpserve::client
