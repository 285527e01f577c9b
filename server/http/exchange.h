#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/base/budget.h"

namespace gpserve::server {

// One HTTP request whose head has arrived, and its response. Only connection.cc knows the library.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual std::string_view method() const = 0;  // HEAD appears as GET
  virtual std::string_view path() const = 0;    // without the query
  virtual std::string_view query() const = 0;   // after the question mark, as it was sent
  // Empty if it is absent.
  virtual std::string_view Header(std::string_view name) const = 0;

  // Grows `memory` as the bytes arrive.
  virtual absl::StatusOr<std::string> ReadBody(Lease& memory) = 0;
  virtual bool ClientHasGone() const = 0;

  virtual void SetHeader(std::string_view name, std::string_view value) = 0;
  virtual void CloseAfterwards() = 0;
  virtual void Respond(int status, std::string json) = 0;
};

}  // namespace gpserve::server
