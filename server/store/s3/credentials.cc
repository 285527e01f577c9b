#include "server/store/s3/credentials.h"

#include <algorithm>
#include <boost/property_tree/ini_parser.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/base/secret.h"
#include "server/store/s3/xml.h"

namespace gpserve::server::s3 {
namespace {

// How long keys without an expiry are kept, and how soon a renewal that failed is tried again.
constexpr absl::Duration kBetweenLooks = absl::Seconds(30);

// They go into headers, where a line break would start another.
absl::StatusOr<Keys> CheckedKeys(Keys keys, const std::string& source) {
  if (!keys.id.empty() && !keys.secret.empty() &&
      std::ranges::none_of(keys.id + keys.session_token, absl::ascii_iscntrl)) {
    return keys;
  }
  return absl::InvalidArgumentError(source + " must give an access key's id and its secret");
}

absl::StatusOr<Keys> ReadProfile() {
  const std::string path =
      Variable({"AWS_SHARED_CREDENTIALS_FILE"}, Variable({"HOME"}) + "/.aws/credentials");
  const std::string name = Variable({"AWS_PROFILE"}, "default");
  GPSERVE_ASSIGN_OR_RETURN(const std::string text,
                           ReadSecret("neither AWS_ACCESS_KEY_ID nor AWS_WEB_IDENTITY_TOKEN_FILE "
                                      "is set, and there is no credentials file",
                                      path));
  Tree profiles;
  try {
    std::istringstream stream(text);
    read_ini(stream, profiles);
  } catch (const boost::property_tree::ini_parser_error& error) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s, line %d: %s", path, error.line(), error.message()));
  }
  const auto found = profiles.find(name);
  const Tree profile = found == profiles.not_found() ? Tree() : found->second;
  return CheckedKeys(
      {profile.get("aws_access_key_id", ""), profile.get("aws_secret_access_key", ""),
       profile.get("aws_session_token", "")},
      absl::StrFormat("the profile %s of %s", Quoted(name), path));
}

}  // namespace

absl::StatusOr<Keys> Credentials::Get(const Keys* rejected) {
  std::unique_lock lock(mutex_);
  const bool is_rejected = rejected != nullptr && *rejected == grant_.keys;
  if (!is_rejected && absl::Now() < grant_.expiry) {
    if (absl::Now() < due_) return grant_.keys;
    due_ = absl::InfiniteFuture();  // Other threads go on with these keys meanwhile.
    lock.unlock();
  }
  const absl::StatusOr<Grant> found = Find();
  if (!lock.owns_lock()) lock.lock();
  const absl::Time now = absl::Now();
  if (found.ok()) {
    grant_ = *found;
  } else if (is_rejected || now >= grant_.expiry) {
    return Failure(Reason::kStoreUnavailable,
                   "no credentials: " + std::string(found.status().message()));
  }
  const absl::Duration half_life = (grant_.expiry - now) / 2;
  const bool is_temporary = found.ok() && grant_.expiry != absl::InfiniteFuture();
  due_ = now + (is_temporary ? half_life : std::min(half_life, kBetweenLooks));
  return grant_.keys;
}

absl::StatusOr<Credentials::Grant> Credentials::Find() const {
  const Keys given{Variable({"AWS_ACCESS_KEY_ID"}), Variable({"AWS_SECRET_ACCESS_KEY"}),
                   Variable({"AWS_SESSION_TOKEN"})};
  const bool is_given = !given.id.empty() || !given.secret.empty();
  const std::string token_file = Variable({"AWS_WEB_IDENTITY_TOKEN_FILE"});
  if (!is_given && !token_file.empty()) return AssumeRole(token_file);
  GPSERVE_ASSIGN_OR_RETURN(
      Keys keys,
      is_given ? CheckedKeys(given, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY") : ReadProfile());
  return Grant{std::move(keys)};
}

// The token is read each time, because Kubernetes replaces it.
absl::StatusOr<Credentials::Grant> Credentials::AssumeRole(const std::string& token_file) const {
  const std::string role = Variable({"AWS_ROLE_ARN"});
  if (role.empty()) {
    return absl::InvalidArgumentError("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN");
  }
  GPSERVE_ASSIGN_OR_RETURN(std::string token,
                           ReadSecret("AWS_WEB_IDENTITY_TOKEN_FILE", token_file));
  absl::StripAsciiWhitespace(&token);
  const std::string form = absl::StrFormat(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15"
      "&RoleArn=%s&RoleSessionName=%s&WebIdentityToken=%s",
      Escaped(role), Escaped(Variable({"AWS_ROLE_SESSION_NAME"}, "gpserve")), Escaped(token));
  const absl::StatusOr<Reply> reply =
      http_.Send({.method = "POST", .url = config_.sts_url, .body = form}, nullptr);
  if (!reply.ok() || reply->status != 200) {
    return About("cannot assume the role at " + config_.sts_url,
                 reply.ok() ? reply->Error() : reply.status());
  }

  const Tree given = ParseXml(
      reply->body, "AssumeRoleWithWebIdentityResponse.AssumeRoleWithWebIdentityResult.Credentials");
  Grant grant;
  GPSERVE_ASSIGN_OR_RETURN(
      grant.keys, CheckedKeys({given.get("AccessKeyId", ""), given.get("SecretAccessKey", ""),
                               given.get("SessionToken", "")},
                              config_.sts_url));
  if (!absl::ParseTime(absl::RFC3339_full, given.get("Expiration", ""), &grant.expiry, nullptr)) {
    return absl::InvalidArgumentError(config_.sts_url + " did not say when its keys expire");
  }
  return grant;
}

}  // namespace gpserve::server::s3
