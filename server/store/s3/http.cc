#include "server/store/s3/http.h"

#include <curl/curl.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <random>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "server/base/failure.h"
#include "server/store/s3/xml.h"

namespace gpserve::server::s3 {
namespace {

constexpr long kConnectSeconds = 5;
// A transfer is given up after so long below this speed. A server may take a while to store a body.
constexpr long kLeastBytesASecond = 1'000;
constexpr long kStalledReadSeconds = 5;
constexpr long kStalledWriteSeconds = 30;
constexpr size_t kMostIdleHandles = 16;

bool MayPass(const Reply& reply) {
  static constexpr std::array kStatuses = {408L, 429L, 500L, 502L, 503L, 504L};
  static constexpr std::array<std::string_view, 5> kCodes = {
      "ConditionalRequestConflict", "OperationAborted", "RequestTimeout",  // from S3
      "IDPCommunicationError", "Throttling"};                              // from STS
  return std::ranges::count(kStatuses, reply.status) > 0 ||
         std::ranges::count(kCodes, reply.error_code) > 0;
}

std::string ErrorCodeIn(const std::string& body) {
  std::string code = ParseXml(body, "Error.Code").data();
  if (code.empty()) code = ParseXml(body, "ErrorResponse.Error.Code").data();
  return code.size() <= 64 && std::ranges::all_of(code, absl::ascii_isalnum) ? code : "";
}

std::string Sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  std::string hex;
  for (const unsigned char byte : digest) absl::StrAppendFormat(&hex, "%02x", byte);
  return hex;
}

std::string HeaderOf(CURL* curl, const char* name) {
  curl_header* header = nullptr;
  const bool found = curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
  return found ? header->value : "";
}

struct Download {
  static size_t Append(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& [body, limit] = *static_cast<Download*>(self);
    if (body.size() + count > limit) return 0;
    body.append(bytes, count);
    return count;
  }

  std::string& body;
  size_t limit;
};

long StalledSeconds(const Request& request) {
  return std::string_view(request.method) == "PUT" ? kStalledWriteSeconds : kStalledReadSeconds;
}

void SetRequest(CURL* curl, const Request& request) {
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
  if (request.method[0] == 'P') {  // PUT or POST
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "gpserve");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, kLeastBytesASecond);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, StalledSeconds(request));
}

}  // namespace

absl::Status Reply::Error() const {
  std::string message = absl::StrFormat("the server answered %d", status);
  if (!error_code.empty()) message += " " + error_code;
  if (MayPass(*this) || error_code == "NoSuchBucket") {
    return Failure(Reason::kStoreUnavailable, message);
  }
  if (status == 507 || error_code == "QuotaExceeded") return Failure(Reason::kStoreFull, message);
  if (!region.empty()) message += "; set AWS_REGION=" + region;
  return Failure(Reason::kStoreFailed, message);
}

Http::Http(const Config& config) : config_(config) { curl_global_init(CURL_GLOBAL_DEFAULT); }

absl::StatusOr<Reply> Http::Send(const Request& request, const Keys* keys) const {
  // A server that hangs gets a second attempt, but not all of them.
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::seconds(2 * StalledSeconds(request));
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<Reply> reply = Attempt(request, keys);
    const bool may_pass = reply.ok() ? MayPass(*reply) : absl::IsUnavailable(reply.status());
    if (!may_pass || attempt == config_.attempts || std::chrono::steady_clock::now() > deadline) {
      return reply;
    }
    BackOff(attempt);
  }
}

absl::StatusOr<Reply> Http::Attempt(const Request& request, const Keys* keys) const {
  Handle handle = TakeHandle();
  CURL* curl = handle.get();
  curl_slist* headers = nullptr;
  const absl::Cleanup free_headers = [&] { curl_slist_free_all(headers); };
  const auto add = [&](const std::string& line) {
    headers = curl_slist_append(headers, line.c_str());
  };
  std::ranges::for_each(request.headers, add);
  SetRequest(curl, request);
  if (keys != nullptr) {
    // S3 demands this, and checks the body by it. libcurl 7.88 does not add it.
    add("x-amz-content-sha256: " + Sha256(request.body));
    if (!keys->session_token.empty()) add("x-amz-security-token: " + keys->session_token);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, ("aws:amz:" + config_.region + ":s3").c_str());
    curl_easy_setopt(curl, CURLOPT_USERNAME, keys->id.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, keys->secret.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  if (!config_.ca_bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, config_.ca_bundle.c_str());

  Reply reply;
  Download download{reply.body, request.longest_reply};
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Download::Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &download);
  const CURLcode code = curl_easy_perform(curl);
  if (code == CURLE_WRITE_ERROR) return Failure(Reason::kStoreFailed, "the answer is too long");
  if (code != CURLE_OK) return Failure(Reason::kStoreUnavailable, curl_easy_strerror(code));

  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  reply.etag = HeaderOf(curl, "ETag");
  if (reply.status >= 300) reply.error_code = ErrorCodeIn(reply.body);
  if (std::string region = HeaderOf(curl, "x-amz-bucket-region"); region != config_.region) {
    reply.region = std::move(region);
  }
  curl_easy_reset(curl);  // which keeps the connection
  const std::lock_guard lock(mutex_);
  if (idle_.size() < kMostIdleHandles) idle_.push_back(std::move(handle));
  return reply;
}

Http::Handle Http::TakeHandle() const {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return {curl_easy_init(), curl_easy_cleanup};
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  return handle;
}

std::string Escaped(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())), curl_free);
  return escaped ? escaped.get() : "";
}

void BackOff(int failures) {
  std::random_device random;
  std::uniform_int_distribution<int> milliseconds(0, 50 << std::min(failures, 7));
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds(random)));
}

}  // namespace gpserve::server::s3
