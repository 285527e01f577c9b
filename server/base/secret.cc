#include "server/base/secret.h"

#include <cerrno>
#include <fstream>
#include <system_error>

namespace gpserve::server {

absl::StatusOr<std::string> ReadSecret(const std::string& flag, const std::string& path) {
  if (path.empty()) return "";
  std::ifstream file(path);
  std::string text;
  std::getline(file, text, '\0');
  if (!file.is_open() || file.bad()) {
    const std::string cause = std::generic_category().message(errno);
    return absl::InvalidArgumentError(flag + ": cannot read " + path + ": " + cause);
  }
  if (text.empty()) return absl::InvalidArgumentError(flag + ": " + path + " is empty");
  return text;
}

}  // namespace gpserve::server
