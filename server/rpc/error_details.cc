#include "server/rpc/error_details.h"

#include "core/data/errors.h"
#include "google/rpc/error_details.pb.h"
#include "google/rpc/status.pb.h"
#include "server/base/failure.h"
#include "server/base/shortened.h"

namespace gpserve::server {

WireError ToWire(const absl::Status& error) {
  google::rpc::ErrorInfo info;
  info.set_domain("gpserve");
  info.set_reason(ReasonOf(error));
  if (const auto fault = FaultOf(error)) {
    (*info.mutable_metadata())["column"] = Shortened(fault->column, kLongestErrorColumn);
    if (fault->row > 0) (*info.mutable_metadata())["row"] = std::to_string(fault->row);
  }
  google::rpc::Status status;
  status.set_code(error.raw_code());
  status.set_message(Shortened(std::string(error.message()), kLongestErrorMessage));
  if (!status.add_details()->PackFrom(info)) status.clear_details();
  return {status.message(), status.SerializeAsString()};
}

}  // namespace gpserve::server
