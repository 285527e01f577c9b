#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/status.h"

namespace boost::asio::ssl {
class context;
}  // namespace boost::asio::ssl

namespace gpserve::server {

// One text for each part of a server's TLS. With a client CA it demands mutual TLS.
struct TlsParts {
  std::string certificate = {};
  std::string key = {};
  std::string client_ca = {};

  bool operator==(const TlsParts&) const = default;
};

// The certificate, the key and the client CA of every port. A renewal is taken up only once its
// files are whole and agree, so one that is incomplete or wrong breaks nothing.
class Certificates {
 public:
  // Without a certificate's path, the ports are plain.
  explicit Certificates(TlsParts paths) : paths_(std::move(paths)) {}

  bool enabled() const { return !paths_.certificate.empty(); }
  bool is_mutual() const { return !paths_.client_ca.empty(); }

  absl::Status Load();
  // Takes up the files if they have changed, and logs the outcome. For one thread at a time.
  void Renew();

  // For a new connection.
  std::shared_ptr<boost::asio::ssl::context> context() const;
  // Paths of copies in memory of the last sound files. gRPC can watch only files, and drops every
  // handshake while they do not agree.
  const TlsParts& copies() const { return copies_; }

 private:
  absl::Status Adopt(const TlsParts& pem);

  const TlsParts paths_;
  TlsParts pem_;
  TlsParts copies_;
  absl::Status last_failure_;
  mutable std::mutex mutex_;
  std::shared_ptr<boost::asio::ssl::context> context_;
};

}  // namespace gpserve::server
