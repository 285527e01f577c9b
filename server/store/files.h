#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

// Every system call that a store in a folder makes. What it creates is private to its owner. An
// error names the path, and is NOT_FOUND, STORE_FULL or STORE_FAILED.
namespace gpserve::server {

class File {
 public:
  static absl::StatusOr<File> OpenToRead(const std::string& path);
  // Fails if the file exists.
  static absl::StatusOr<File> Create(const std::string& path);
  // Waits for a lock that excludes other threads, processes and machines until the file is closed.
  static absl::StatusOr<File> Lock(const std::string& path);

  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  ~File();

  const std::string& path() const { return path_; }
  absl::StatusOr<size_t> Size() const;
  // Since 1970, by the file system's clock. A folder changes when a name in it does.
  absl::StatusOr<std::chrono::nanoseconds> ChangeTime() const;

  // The same for its content alone.
  absl::StatusOr<std::chrono::nanoseconds> WriteTime() const;
  // Gives fewer bytes only at the end of the file.
  absl::StatusOr<std::string> Read(size_t offset, size_t count) const;
  absl::Status Write(std::string_view bytes);
  absl::Status Sync() const;

 private:
  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  static absl::StatusOr<File> Open(const std::string& path, int flags);

  int descriptor_;
  std::string path_;
};

// The names in a folder, in no order. An absent folder has none.
absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& path);

// Whether this process may use a path in the ways of access(2), such as R_OK.
absl::Status CheckAccess(const std::string& path, int ways);

// Both are durable, and succeed if the folder exists.
absl::Status MakeFolder(const std::string& path);
absl::Status MakeFolderAndParents(const std::string& path);
absl::Status SyncFolder(const std::string& path);

// Gives a file a second name. Unlike a rename it never replaces a file, on NFS too.
absl::Status LinkFile(const std::string& from, const std::string& to);
absl::Status RenameFile(const std::string& from, const std::string& to);
// An absent file is no error.
absl::Status RemoveFile(const std::string& path);

}  // namespace gpserve::server
