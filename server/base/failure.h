#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace gpserve::server {

// Why the server refused or failed. Each has one status code and one name, which clients rely on.
enum class Reason : uint8_t {
  kInvalidName,
  kInvalidModelFile,
  kModelNotFound,
  kVersionNotFound,
  kAliasNotFound,
  kVersionHasAlias,
  kModelChanged,
  kOverloaded,
  kDamagedModel,
  kNewerFormat,
  kStoreFull,
  kStoreFailed,
  kStoreUnavailable,
  kReadOnly,
};

absl::Status Failure(Reason reason, const std::string& message);

// The name of any error's reason, such as "MODEL_NOT_FOUND". Core's errors get one by their code.
std::string ReasonOf(const absl::Status& status);

bool HasReason(const absl::Status& status, Reason reason);

// The same error, as `<subject>: <message>`.
absl::Status About(const std::string& subject, const absl::Status& status);

}  // namespace gpserve::server
