#pragma once

#include <mutex>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/store/s3/config.h"
#include "server/store/s3/http.h"

namespace gpserve::server::s3 {

// The keys to sign with: from the environment, a web identity token, or the shared file, in that
// order. It never asks an instance's metadata service. No error of its own holds a secret.
class Credentials {
 public:
  Credentials(const Config& config, const Http& http) : config_(config), http_(http) {}

  // Renews them when they are due, or are the ones that a server has `rejected`. If that fails, the
  // old ones serve until they expire or are rejected.
  absl::StatusOr<Keys> Get(const Keys* rejected = nullptr);

 private:
  struct Grant {
    Keys keys;
    absl::Time expiry = absl::InfiniteFuture();
  };

  absl::StatusOr<Grant> Find() const;
  absl::StatusOr<Grant> AssumeRole(const std::string& token_file) const;

  const Config& config_;
  const Http& http_;
  std::mutex mutex_;
  Grant grant_{{}, absl::InfinitePast()};
  absl::Time due_ = absl::InfinitePast();
};

}  // namespace gpserve::server::s3
