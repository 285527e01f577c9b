#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "server/http/json_writer.h"
#include "server/http/outputs.h"
#include "server/rpc/call.h"

namespace gpserve::server {

// JSON whose size the client chose.
class ReplyWriter : public JsonWriter {
 public:
  explicit ReplyWriter(Call& call) : call_(call) { Reserve(kUsualBytes); }

  // Writes the entries that an output has for a row, each after its key if there are any. It
  // charges the text so far to the call, and fails if the call is abandoned.
  absl::Status Entries(const Output& output, int row, std::span<const std::string> keys = {});

 private:
  static constexpr size_t kUsualBytes = 1000;

  Call& call_;
  size_t charged_ = 0;
};

// {"model": {...}, "rows": [{...}, ...], "unseenCategories": {...}}. A bad row is {"error": "..."}.
absl::StatusOr<std::string> ToRows(const Outputs& all, std::span<const v1::BadRow> bad_rows,
                                   Call& call);

}  // namespace gpserve::server
