#pragma once

#include <initializer_list>
#include <string>

#include "absl/status/statusor.h"

namespace gpserve::server::s3 {

// Where a bucket is, and how to reach it. It holds no secret.
struct Config {
  std::string bucket;
  std::string prefix;  // "", or ending in '/'
  std::string region;
  std::string bucket_url;  // Both end in '/'.
  std::string sts_url;
  std::string ca_bundle;  // or "" for libcurl's own
  int attempts = 0;       // at each request
};

// From s3://BUCKET/PREFIX and the variables that AWS's own tools read.
absl::StatusOr<Config> Configure(const std::string& url);

// The first of these variables that is not empty.
std::string Variable(std::initializer_list<const char*> names, const std::string& otherwise = "");

}  // namespace gpserve::server::s3
