#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "server/store/s3/config.h"
#include "server/store/s3/credentials.h"
#include "server/store/s3/http.h"

namespace gpserve::server::s3 {

struct Object {
  std::string bytes;
  std::string etag;
};

// The objects under one prefix of a bucket. A key must need no escaping. An error names the object,
// and is NOT_FOUND for an absent one, ABORTED for a broken condition, or as Reply::Error says.
class Client {
 public:
  explicit Client(Config config) : config_(std::move(config)) {}

  // s3://BUCKET/PREFIX/KEY
  std::string Name(const std::string& key) const;

  // If the object still has the `known` ETag, its bytes may be left out.
  absl::StatusOr<Object> Get(const std::string& key, const std::string& known = "") const;
  // Gives fewer bytes only at the end. `count` is not 0.
  absl::StatusOr<Object> GetRange(const std::string& key, size_t offset, size_t count) const;

  // Writes if the object has this ETag, or for "" if it is absent, and returns the new one.
  // One request takes 5 GB, and a model file has at most 2 GiB, so nothing is sent in parts.
  absl::StatusOr<std::string> Put(const std::string& key, std::string_view bytes,
                                  const std::string& etag) const;
  // Leaves an object that exists as it is.
  absl::Status Create(const std::string& key, std::string_view bytes) const;
  // An absent object is no error.
  absl::Status Delete(const std::string& key) const;

  // The ETag of each object under a prefix, by the rest of its key.
  absl::StatusOr<std::map<std::string, std::string>> List(const std::string& prefix) const;

 private:
  std::string UrlOf(const std::string& key) const;
  absl::StatusOr<Reply> Send(const Request& request) const;
  absl::StatusOr<Reply> Ask(const char* verb, const std::string& key, const Request& request) const;

  const Config config_;
  const Http http_{config_};
  mutable Credentials credentials_{config_, http_};
};

}  // namespace gpserve::server::s3
