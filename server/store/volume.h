#pragma once

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/data/errors.h"

namespace gpserve::server {

// The folder that holds the models. It has a mark, a file with a random name, so that a folder
// that was moved, unmounted or replaced is not taken for a store in which there is nothing.
class Volume {
 public:
  explicit Volume(std::string path) : path_(std::move(path)), mark_(path_ + "/.") {}

  // Finds the mark. A writer makes the folder and the mark if they are absent, and tries each step
  // that a change takes. Call it before any thread starts.
  absl::Status Prepare(bool read_only);

  // STORE_UNAVAILABLE unless the folder is the one that was prepared, and can be read.
  absl::Status Check() const;

  // What was just read from the folder, if Check agrees.
  template <typename Value>
  absl::StatusOr<Value> Confirm(absl::StatusOr<Value> read) const {
    GPSERVE_RETURN_IF_ERROR(Check());
    return read;
  }

  const std::string& path() const { return path_; }

 private:
  absl::Status Probe() const;
  absl::Status MakeMark();

  std::string path_;
  std::string mark_;  // the folder itself, if it has no mark and none could be made
};

}  // namespace gpserve::server
