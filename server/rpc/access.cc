#include "server/rpc/access.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "server/base/failure.h"

namespace gpserve::server {
namespace {

bool IsRole(const std::string& word) { return word == "write" || word == "predict"; }

// Compares in constant time, so that timing does not show how much of a guess was right.
const Token* FindToken(const std::vector<Token>& tokens, std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase({authorization.data(), authorization.size()}, kScheme.data())) {
    return nullptr;
  }
  const std::string_view offered = authorization.substr(kScheme.size());
  const auto found = std::ranges::find_if(tokens, [&](const Token& token) {
    return token.secret.size() == offered.size() &&
           CRYPTO_memcmp(token.secret.data(), offered.data(), offered.size()) == 0;
  });
  return found == tokens.end() ? nullptr : &*found;
}

}  // namespace

absl::StatusOr<std::vector<Token>> ParseTokens(const std::string& text) {
  std::vector<Token> tokens;
  int number = 0;
  for (const auto line : absl::StrSplit(text, '\n')) {
    ++number;
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words.front().starts_with('#')) continue;
    const std::string& secret = words.back();
    // A role alone, as an unset variable in a script leaves it, must not become a token.
    if (words.size() != (IsRole(words.front()) ? 2U : 1U) || IsRole(secret) ||
        !std::ranges::all_of(secret, absl::ascii_isgraph)) {
      return absl::InvalidArgumentError(absl::StrFormat(
          R"(line %d must be "write TOKEN" or "predict TOKEN", in printable ASCII)", number));
    }
    if (std::ranges::count(tokens, secret, &Token::secret) > 0) {
      return absl::InvalidArgumentError(absl::StrFormat("line %d repeats a token", number));
    }
    tokens.push_back({.secret = secret, .may_write = words.front() != "predict"});
  }
  if (tokens.empty()) return absl::InvalidArgumentError("there is no token in it");
  return tokens;
}

bool Access::MayWrite(std::string_view authorization) const {
  const Token* token = FindToken(tokens, authorization);
  return tokens.empty() || (token != nullptr && token->may_write);
}

absl::Status Access::Check(Right right, std::string_view authorization) const {
  if (right == Right::kNone || (right == Right::kProbe && open_readiness)) return absl::OkStatus();
  if (!tokens.empty()) {
    const Token* token = FindToken(tokens, authorization);
    if (token == nullptr) {
      return absl::UnauthenticatedError(
          authorization.empty()
              ? R"(this server needs a token, sent as "authorization: Bearer TOKEN")"
              : "this server does not know the token");
    }
    if (right != Right::kProbe && right != Right::kPredict && !token->may_write) {
      return absl::PermissionDeniedError(
          "this token may only predict; fits, changes, exports and monitoring need the write role");
    }
  }
  if (right == Right::kChange && read_only) {
    return Failure(Reason::kReadOnly, "this server is read-only; send changes to another");
  }
  return absl::OkStatus();
}

}  // namespace gpserve::server
