#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/s3/config.h"

namespace gpserve::server::s3 {

inline constexpr size_t kLongestReply = 64 << 20;

struct Keys {
  std::string id;
  std::string secret;
  std::string session_token;

  bool operator==(const Keys&) const = default;
};

struct Request {
  const char* method = "GET";
  // Its query must be sorted and escaped, because libcurl 7.88 signs it as it is.
  std::string url = {};
  std::vector<std::string> headers = {};
  std::string_view body = {};
  size_t longest_reply = kLongestReply;
};

struct Reply {
  // STORE_UNAVAILABLE if it may pass, STORE_FULL or STORE_FAILED. It has the server's code and not
  // its message, which may quote a secret.
  absl::Status Error() const;

  long status = 0;
  std::string body;
  std::string etag;
  std::string error_code;  // such as "NoSuchKey"
  std::string region;      // of the bucket, if the server says that it is in another
};

// Requests to AWS and its likes, over connections that are kept open. Any thread may use it.
class Http {
 public:
  explicit Http(const Config& config);

  // Signs the request if there are keys, and repeats it after failures that may pass. So it may
  // take effect although the reply is an error. Without any reply it is STORE_UNAVAILABLE.
  absl::StatusOr<Reply> Send(const Request& request, const Keys* keys) const;

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  absl::StatusOr<Reply> Attempt(const Request& request, const Keys* keys) const;
  Handle TakeHandle() const;

  const Config& config_;
  mutable std::mutex mutex_;
  mutable std::vector<Handle> idle_;
};

// For a query or a form.
std::string Escaped(const std::string& text);

// Sleeps for a random time, whose limit doubles with each failure.
void BackOff(int failures);

}  // namespace gpserve::server::s3
