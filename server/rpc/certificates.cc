#include "server/rpc/certificates.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <boost/asio/ssl/context.hpp>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "core/data/errors.h"
#include "server/base/log.h"
#include "server/base/secret.h"
#include "server/store/files.h"

namespace gpserve::server {
namespace {

namespace ssl = boost::asio::ssl;

struct Part {
  const char* flag;
  std::string TlsParts::* text;
};

constexpr std::array<Part, 3> kParts = {{{"--tls-cert", &TlsParts::certificate},
                                         {"--tls-key", &TlsParts::key},
                                         {"--tls-client-ca", &TlsParts::client_ca}}};

absl::StatusOr<TlsParts> Read(const TlsParts& paths, TlsParts pem) {
  for (const auto& [flag, text] : kParts) {
    // A pipe can be read only once.
    std::error_code unused;
    if (!(pem.*text).empty() && !std::filesystem::is_regular_file(paths.*text, unused)) continue;
    GPSERVE_ASSIGN_OR_RETURN(pem.*text, ReadSecret(flag, paths.*text));
  }
  return pem;
}

absl::StatusOr<std::shared_ptr<ssl::context>> MakeContext(const TlsParts& pem) try {
  using boost::asio::buffer;
  auto context = std::make_shared<ssl::context>(ssl::context::tls_server);
  SSL_CTX* native = context->native_handle();
  SSL_CTX_set_min_proto_version(native, TLS1_2_VERSION);
  // No session resumption, so that every client is verified against the current CA.
  SSL_CTX_set_session_cache_mode(native, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(native, 0);
  context->set_options(SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  context->set_password_callback([](size_t, auto) { return std::string(); });  // Never prompt.
  context->use_certificate_chain(buffer(pem.certificate));
  context->use_private_key(buffer(pem.key), ssl::context::pem);
  if (SSL_CTX_check_private_key(native) != 1) {
    return absl::InvalidArgumentError("--tls-cert and --tls-key are not a pair");
  }
  if (pem.client_ca.empty()) return context;
  context->add_certificate_authority(buffer(pem.client_ca));
  context->set_verify_mode(ssl::verify_peer | ssl::verify_fail_if_no_peer_cert);
  return context;
} catch (const boost::system::system_error& error) {
  return absl::InvalidArgumentError("a TLS file is not valid PEM, or they are not a pair: " +
                                    error.code().message());
}

// Puts a text in memory, at a new `path` or atomically in place of what that path had.
absl::Status Publish(const std::string& text, std::string& path) {
  const int copy = memfd_create("tls", MFD_CLOEXEC);
  absl::Cleanup close_copy = [copy] { close(copy); };
  if (copy < 0 || write(copy, text.data(), text.size()) != std::ssize(text)) {
    return absl::ResourceExhaustedError("cannot copy a TLS file into memory");
  }
  if (path.empty()) {
    path = "/proc/self/fd/" + std::to_string(copy);
    std::move(close_copy).Cancel();
  } else {
    dup3(copy, std::stoi(std::filesystem::path(path).filename()), O_CLOEXEC);
  }
  return CheckAccess(path, R_OK);
}

}  // namespace

absl::Status Certificates::Load() {
  GPSERVE_ASSIGN_OR_RETURN(const TlsParts pem, Read(paths_, pem_));
  return pem == pem_ ? absl::OkStatus() : Adopt(pem);
}

void Certificates::Renew() {
  const auto before = context();
  const absl::Status status = Load();
  if (context() != before) Log(Level::kInfo, "tls_renewed");
  if (!status.ok() && status != last_failure_) {
    Log(Level::kError, "tls_renewal_failed", {{"error", status}});
  }
  last_failure_ = status;
}

std::shared_ptr<ssl::context> Certificates::context() const {
  const std::lock_guard lock(mutex_);
  return context_;
}

absl::Status Certificates::Adopt(const TlsParts& pem) {
  GPSERVE_ASSIGN_OR_RETURN(auto context, MakeContext(pem));
  for (const auto& [flag, text] : kParts) {
    if (!(pem.*text).empty()) GPSERVE_RETURN_IF_ERROR(Publish(pem.*text, copies_.*text));
  }
  pem_ = pem;
  const std::lock_guard lock(mutex_);
  context_ = std::move(context);
  return absl::OkStatus();
}

}  // namespace gpserve::server
