#include "server/store/s3/client.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/failure.h"
#include "server/store/s3/xml.h"

namespace gpserve::server::s3 {
namespace {

constexpr long kPartialContent = 206;
constexpr long kNotModified = 304;
constexpr long kPreconditionFailed = 412;
constexpr long kRangeNotSatisfiable = 416;

bool RejectsKeys(const Reply& reply) {
  static constexpr std::array<std::string_view, 5> kCodes = {
      "ExpiredToken", "InvalidAccessKeyId", "InvalidToken", "SignatureDoesNotMatch",
      "TokenRefreshRequired"};
  return std::ranges::count(kCodes, reply.error_code) > 0;
}

// Only S3's own code means that an object is absent. A proxy's 404 does not.
absl::Status StatusOf(const Reply& reply) {
  if (reply.status / 100 == 2 || reply.status == kNotModified ||
      reply.status == kRangeNotSatisfiable) {
    return absl::OkStatus();
  }
  if (reply.error_code == "NoSuchKey") return absl::NotFoundError("there is no such object");
  if (reply.status == kPreconditionFailed) return absl::AbortedError("it has been changed");
  return reply.Error();
}

}  // namespace

std::string Client::Name(const std::string& key) const {
  return absl::StrFormat("s3://%s/%s%s", config_.bucket, config_.prefix, key);
}

absl::StatusOr<Object> Client::Get(const std::string& key, const std::string& known) const {
  Request request{.url = UrlOf(key)};
  if (!known.empty()) request.headers = {"If-None-Match: " + known};
  GPSERVE_ASSIGN_OR_RETURN(Reply reply, Ask("read", key, request));
  if (reply.status == kNotModified) return Object{"", known};
  if (!reply.etag.empty()) return Object{std::move(reply.body), reply.etag};
  return Failure(Reason::kStoreFailed, "the server gave no ETag for " + Name(key));
}

absl::StatusOr<Object> Client::GetRange(const std::string& key, size_t offset, size_t count) const {
  const Request request{
      .url = UrlOf(key),
      .headers = {absl::StrFormat("Range: bytes=%d-%d", offset, offset + count - 1)},
      .longest_reply = std::max(count, kLongestReply)};
  GPSERVE_ASSIGN_OR_RETURN(Reply reply, Ask("read", key, request));
  if (reply.status == kRangeNotSatisfiable) return Object{"", reply.etag};
  if (reply.status != kPartialContent) reply.body.erase(0, offset);  // It is the whole object.
  reply.body.resize(std::min(count, reply.body.size()));
  return Object{std::move(reply.body), reply.etag};
}

absl::StatusOr<std::string> Client::Put(const std::string& key, std::string_view bytes,
                                        const std::string& etag) const {
  const Request request{.method = "PUT",
                        .url = UrlOf(key),
                        .headers = {"Content-Type: application/octet-stream",
                                    etag.empty() ? "If-None-Match: *" : "If-Match: " + etag},
                        .body = bytes};
  const absl::StatusOr<Reply> reply = Ask("write", key, request);
  // That is how S3 answers If-Match for an object that has been deleted.
  if (absl::IsNotFound(reply.status()) && !etag.empty()) {
    return absl::AbortedError(reply.status().message());
  }
  GPSERVE_RETURN_IF_ERROR(reply.status());
  if (reply->status == 200 || reply->status == 201) return reply->etag;
  return About("cannot write " + Name(key), reply->Error());
}

absl::Status Client::Create(const std::string& key, std::string_view bytes) const {
  const absl::Status put = Put(key, bytes, "").status();
  return absl::IsAborted(put) ? absl::OkStatus() : put;
}

absl::Status Client::Delete(const std::string& key) const {
  const absl::Status deleted = Ask("delete", key, {.method = "DELETE", .url = UrlOf(key)}).status();
  return absl::IsNotFound(deleted) ? absl::OkStatus() : deleted;
}

// A page has at most 1,000 keys, and may have fewer, or none, although more follow.
absl::StatusOr<std::map<std::string, std::string>> Client::List(const std::string& prefix) const {
  const std::string start = config_.prefix + prefix;
  std::map<std::string, std::string> etags;
  for (std::string token;;) {
    const std::string url = absl::StrFormat(
        "%s?%slist-type=2&prefix=%s", config_.bucket_url,
        token.empty() ? "" : "continuation-token=" + Escaped(token) + "&", Escaped(start));
    GPSERVE_ASSIGN_OR_RETURN(const Reply reply, Ask("list", prefix, {.url = url}));
    const Tree page = ParseXml(reply.body, "ListBucketResult");
    for (const auto& [element, object] : page) {
      if (element != "Contents") continue;
      const std::string key = object.get("Key", "");
      if (key.starts_with(start)) etags[key.substr(start.size())] = object.get("ETag", "");
    }
    if (page.get("IsTruncated", "") == "false") return etags;
    // S3 warns that even an answer of 200 may not be valid XML.
    const std::string last = std::exchange(token, page.get("NextContinuationToken", ""));
    if (token.empty() || token == last) {
      return Failure(Reason::kStoreUnavailable,
                     "cannot list " + Name(prefix) + ": the answer is not a whole S3 listing");
    }
  }
}

std::string Client::UrlOf(const std::string& key) const {
  return config_.bucket_url + config_.prefix + key;
}

absl::StatusOr<Reply> Client::Send(const Request& request) const {
  GPSERVE_ASSIGN_OR_RETURN(const Keys keys, credentials_.Get());
  GPSERVE_ASSIGN_OR_RETURN(Reply reply, http_.Send(request, &keys));
  if (!RejectsKeys(reply)) return reply;
  GPSERVE_ASSIGN_OR_RETURN(const Keys renewed, credentials_.Get(&keys));
  if (renewed == keys) return reply;
  return http_.Send(request, &renewed);
}

absl::StatusOr<Reply> Client::Ask(const char* verb, const std::string& key,
                                  const Request& request) const {
  absl::StatusOr<Reply> reply = Send(request);
  const absl::Status status = reply.ok() ? StatusOf(*reply) : reply.status();
  if (status.ok()) return reply;
  return About(absl::StrFormat("cannot %s %s", verb, Name(key)), status);
}

}  // namespace gpserve::server::s3
