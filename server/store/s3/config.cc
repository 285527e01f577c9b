#include "server/store/s3/config.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/data/errors.h"

// No error quotes a URL, since a mistaken one may hold a password.
namespace gpserve::server::s3 {
namespace {

// A key has at most 1,024 bytes, and the store's own part of one has about a hundred.
constexpr size_t kLongestPrefix = 900;

// Releases of libcurl differ in how they sign any other character of a path, and resolve dots.
bool IsPlainSegment(const std::string& text) {
  return text.find_first_not_of('.') != std::string::npos && std::ranges::all_of(text, [](char c) {
           return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
         });
}

absl::Status ParseLocation(absl::string_view url, Config& config) {
  const bool is_s3 = absl::ConsumePrefix(&url, "s3://");
  const std::vector<std::string> segments = absl::StrSplit(absl::StripSuffix(url, "/"), '/');
  config.bucket = segments.front();
  for (size_t i = 1; i < segments.size(); ++i) config.prefix += segments[i] + "/";
  return Enforce(
      {{!is_s3, "a store is a folder, or s3://BUCKET/PREFIX"},
       {!std::ranges::all_of(segments, IsPlainSegment),
        "in s3://BUCKET/PREFIX, use letters, digits, '_', '-' and '.' between the '/'"},
       {config.prefix.size() > kLongestPrefix, "in s3://BUCKET/PREFIX, the prefix is too long"}});
}

// The endpoint that is set for a service, ending in '/', or "" for that of AWS.
absl::StatusOr<std::string> EndpointOf(const char* variable) {
  std::string url = Variable({variable, "AWS_ENDPOINT_URL"});
  if (url.empty()) return url;
  if ((url.starts_with("https://") || url.starts_with("http://")) &&
      url.find_first_of("@?# ") == std::string::npos) {
    return url.ends_with('/') ? url : url + "/";
  }
  return absl::InvalidArgumentError(std::string(variable) +
                                    " or AWS_ENDPOINT_URL must look like https://HOST:PORT");
}

absl::Status ChooseEndpoints(Config& config) {
  const std::string domain =
      config.region + (config.region.starts_with("cn-") ? ".amazonaws.com.cn/" : ".amazonaws.com/");
  GPSERVE_ASSIGN_OR_RETURN(const std::string sts, EndpointOf("AWS_ENDPOINT_URL_STS"));
  config.sts_url = sts.empty() ? "https://sts." + domain : sts;

  GPSERVE_ASSIGN_OR_RETURN(const std::string endpoint, EndpointOf("AWS_ENDPOINT_URL_S3"));
  if (!endpoint.empty()) {
    config.bucket_url = endpoint + config.bucket + "/";
  } else if (absl::StrContains(config.bucket, '.')) {  // AWS's certificates cover only one label.
    config.bucket_url = "https://s3." + domain + config.bucket + "/";
  } else {
    config.bucket_url = "https://" + config.bucket + ".s3." + domain;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Config> Configure(const std::string& url) {
  Config config;
  GPSERVE_RETURN_IF_ERROR(ParseLocation(url, config));
  config.region = Variable({"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1");
  config.ca_bundle = Variable({"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
  const bool is_number = absl::SimpleAtoi(Variable({"AWS_MAX_ATTEMPTS"}, "6"), &config.attempts);
  GPSERVE_RETURN_IF_ERROR(Enforce(
      {{!IsPlainSegment(config.region), "AWS_REGION must be a region, such as eu-west-1"},
       {!is_number || config.attempts < 1, "AWS_MAX_ATTEMPTS must be a whole number from 1"}}));
  GPSERVE_RETURN_IF_ERROR(ChooseEndpoints(config));
  return config;
}

std::string Variable(std::initializer_list<const char*> names, const std::string& otherwise) {
  for (const char* name : names) {
    // A Kubernetes secret that was made from a file often ends in a newline.
    const char* value = std::getenv(name);
    std::string text(absl::StripAsciiWhitespace(value != nullptr ? value : ""));
    if (!text.empty()) return text;
  }
  return otherwise;
}

}  // namespace gpserve::server::s3
