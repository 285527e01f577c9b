#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/rpc/call.h"

namespace gpserve::server {

struct Token {
  std::string secret;
  bool may_write = false;
};

// Each line is "write TOKEN", "predict TOKEN", or a writer's token alone. '#' starts a comment
// line.
absl::StatusOr<std::vector<Token>> ParseTokens(const std::string& text);

// Decides who may do what.
struct Access {
  std::vector<Token> tokens;  // With none, every caller may write.
  bool read_only = false;
  bool open_readiness = false;

  // `authorization` is the value of the call's header of that name, or empty.
  absl::Status Check(Right right, std::string_view authorization) const;
  bool MayWrite(std::string_view authorization) const;
};

}  // namespace gpserve::server
