#include "server/http/http_error.h"

#include <string>

#include "absl/strings/cord.h"
#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/base/shortened.h"
#include "server/http/json_writer.h"
#include "server/rpc/error_details.h"

namespace gpserve::server {
namespace {

constexpr const char* kStatusPayload = "gpserve/http-status";

int HttpStatusOf(const absl::Status& error) {
  if (const auto stated = error.GetPayload(kStatusPayload)) return std::stoi(std::string(*stated));
  if (HasReason(error, Reason::kOverloaded)) return 429;
  if (HasReason(error, Reason::kStoreFull)) return 507;
  switch (error.code()) {
    using enum absl::StatusCode;
    case kInvalidArgument:
    case kFailedPrecondition:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kAborted:
      return 409;
    case kResourceExhausted:
      return 413;
    case kCancelled:
      return 499;
    case kUnimplemented:
      return 501;
    case kUnavailable:
      return 503;
    case kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

absl::Status WithHttpStatus(HttpStatus status, absl::Status error) {
  error.SetPayload(kStatusPayload, absl::Cord(std::to_string(static_cast<int>(status))));
  return error;
}

absl::Status NoSuchPath(const Exchange& exchange) {
  return absl::NotFoundError("there is nothing at " + Quoted(exchange.path()) +
                             "; /openapi.json lists the methods");
}

absl::Status RequireMethod(Exchange& exchange, const std::string& method) {
  if (exchange.method() == method) return absl::OkStatus();
  exchange.SetHeader("Allow", method);
  return WithHttpStatus(HttpStatus::kMethodNotAllowed,
                        absl::InvalidArgumentError("this path takes " + method));
}

void RespondWithError(Exchange& exchange, const absl::Status& error) {
  JsonWriter json;
  json.OpenObject();
  json.Key("error").Text(Shortened(std::string(error.message()), kLongestErrorMessage));
  json.Key("code").Text(absl::StatusCodeToString(error.code()));
  json.Key("reason").Text(ReasonOf(error));
  if (const auto fault = FaultOf(error)) {
    json.Key("column").Text(Shortened(fault->column, kLongestErrorColumn));
    if (fault->row > 0) json.Key("row").Integer(fault->row);
  }
  json.Close();
  if (absl::IsUnauthenticated(error)) exchange.SetHeader("WWW-Authenticate", "Bearer");
  if (absl::IsUnavailable(error) || HasReason(error, Reason::kOverloaded)) {
    exchange.SetHeader("Retry-After", "1");
  }
  exchange.Respond(HttpStatusOf(error), json.Take());
}

}  // namespace gpserve::server
