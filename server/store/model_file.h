#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/data/record.h"
#include "gpserve/storage/v1/model_file.pb.h"
#include "server/base/budget.h"
#include "server/store/version_file.h"

// The bytes of one version, as model_file.proto lays them out. A reader trusts none of them: it
// fails with DAMAGED_MODEL or NEWER_FORMAT.
namespace gpserve::server {

using Description = storage::v1::Description;

struct ModelFile {
  Description description;
  Record parameters;
};

// Whether an error is the fault of a file's content, and not of the disk or of a limit.
bool IsUnreadable(const absl::Status& status);

absl::StatusOr<std::string> EncodeModelFile(const ModelFile& model);

// Grows `memory` by what it will allocate, before it does.
absl::StatusOr<ModelFile> DecodeModelFile(std::string_view bytes, Lease& memory);

// Checks the file's length, but does not read the parameters.
absl::StatusOr<Description> ReadDescription(const VersionFile& file, Lease& memory);

// Checks every byte, in constant memory.
absl::Status VerifyModelFile(const VersionFile& file);

}  // namespace gpserve::server
