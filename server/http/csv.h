#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "files/sheet.h"
#include "server/http/exchange.h"
#include "server/rpc/call.h"
#include "server/runtime/registry.h"

// Tables as files, in requests and in replies.
namespace gpserve::server {

// Whether the body is CSV or a workbook.
bool SendsFile(const Exchange& exchange);

// Whether answers that go row by row should be CSV: as Accept says, and else as the body is.
bool WantsCsv(const Exchange& exchange);

// Makes a request of a file and a query string. Returns the columns that the answer should keep,
// and adds notes on what was skipped.
absl::StatusOr<files::Sheet> ReadFileRequest(std::string_view body, const Exchange& exchange,
                                             Registry& registry, Call& call,
                                             google::protobuf::Message& request,
                                             std::vector<std::string>& notes);

// Adds to a request whatever the columns of its CSV need.
void AskForCsv(google::protobuf::Message& request);

// The columns that the command line prints. The reply must be one that answers row by row.
absl::StatusOr<std::string> ToCsv(const google::protobuf::Message& request,
                                  const google::protobuf::Message& reply, files::Sheet kept,
                                  Registry& registry, Call& call);

}  // namespace gpserve::server
