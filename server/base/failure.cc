#include "server/base/failure.h"

#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "core/data/errors.h"

namespace gpserve::server {
namespace {

using Code = absl::StatusCode;

constexpr const char* kReasonPayload = "gpserve/reason";

std::pair<Code, const char*> CodeAndName(Reason reason) {
  switch (reason) {
    case Reason::kInvalidName:
      return {Code::kInvalidArgument, "INVALID_NAME"};
    case Reason::kInvalidModelFile:
      return {Code::kInvalidArgument, "INVALID_MODEL_FILE"};
    case Reason::kModelNotFound:
      return {Code::kNotFound, "MODEL_NOT_FOUND"};
    case Reason::kVersionNotFound:
      return {Code::kNotFound, "VERSION_NOT_FOUND"};
    case Reason::kAliasNotFound:
      return {Code::kNotFound, "ALIAS_NOT_FOUND"};
    case Reason::kVersionHasAlias:
      return {Code::kFailedPrecondition, "VERSION_HAS_ALIAS"};
    case Reason::kModelChanged:
      return {Code::kAborted, "MODEL_CHANGED"};
    case Reason::kOverloaded:
      return {Code::kResourceExhausted, "OVERLOADED"};
    case Reason::kDamagedModel:
      return {Code::kDataLoss, "DAMAGED_MODEL"};
    case Reason::kNewerFormat:
      return {Code::kFailedPrecondition, "NEWER_FORMAT"};
    case Reason::kStoreFull:
      return {Code::kResourceExhausted, "STORE_FULL"};
    case Reason::kStoreFailed:
      return {Code::kInternal, "STORE_FAILED"};
    case Reason::kStoreUnavailable:
      return {Code::kUnavailable, "STORE_UNAVAILABLE"};
    case Reason::kReadOnly:
      return {Code::kPermissionDenied, "READ_ONLY"};
  }
  return {Code::kInternal, "INTERNAL"};
}

}  // namespace

absl::Status Failure(Reason reason, const std::string& message) {
  const auto [code, name] = CodeAndName(reason);
  absl::Status status(code, message);
  status.SetPayload(kReasonPayload, absl::Cord(name));
  return status;
}

std::string ReasonOf(const absl::Status& status) {
  if (const auto reason = status.GetPayload(kReasonPayload)) return std::string(*reason);
  if (const auto fault = FaultOf(status)) return fault->row > 0 ? "INVALID_CELL" : "INVALID_COLUMN";
  if (absl::IsResourceExhausted(status)) return "LIMIT_EXCEEDED";
  if (absl::IsDataLoss(status)) return CodeAndName(Reason::kDamagedModel).second;
  return absl::StatusCodeToString(status.code());
}

bool HasReason(const absl::Status& status, Reason reason) {
  return ReasonOf(status) == CodeAndName(reason).second;
}

absl::Status About(const std::string& subject, const absl::Status& status) {
  absl::Status longer(status.code(), absl::StrCat(subject, ": ", status.message()));
  status.ForEachPayload([&](auto key, const absl::Cord& value) { longer.SetPayload(key, value); });
  return longer;
}

}  // namespace gpserve::server
