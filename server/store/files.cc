#include "server/store/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "core/data/errors.h"
#include "server/base/failure.h"

namespace gpserve::server {
namespace {

bool MeansAbsent(int error) { return error == ENOENT || error == ENOTDIR || error == ESTALE; }

absl::Status Cannot(std::string_view verb, const std::string& path, int error = errno) {
  const std::string message =
      absl::StrFormat("cannot %s %s: %s", verb, path, std::generic_category().message(error));
  if (MeansAbsent(error)) return absl::NotFoundError(message);
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) {
    return Failure(Reason::kStoreFull, message + "; delete old versions or enlarge the disk");
  }
  return Failure(Reason::kStoreFailed, message);
}

absl::StatusOr<std::chrono::nanoseconds> TimeOf(int descriptor, const std::string& path,
                                                timespec stat::* which) {
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) return Cannot("examine", path);
  return absl::ToChronoNanoseconds(absl::DurationFromTimespec(facts.*which));
}

bool IsFolder(const std::string& path) {
  std::error_code unused;
  return std::filesystem::is_directory(path, unused);
}

std::string ParentOf(const std::string& path) {
  return std::filesystem::absolute(path).parent_path();
}

}  // namespace

absl::StatusOr<File> File::Open(const std::string& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return Cannot("open", path);
  return File(descriptor, path);
}

absl::StatusOr<File> File::OpenToRead(const std::string& path) { return Open(path, O_RDONLY); }

absl::StatusOr<File> File::Create(const std::string& path) {
  return Open(path, O_WRONLY | O_CREAT | O_EXCL);
}

absl::StatusOr<File> File::Lock(const std::string& path) {
  GPSERVE_ASSIGN_OR_RETURN(File file, Open(path, O_RDWR | O_CREAT));
  if (flock(file.descriptor_, LOCK_EX) != 0) return Cannot("lock", path);
  return file;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<size_t> File::Size() const {
  struct stat facts = {};
  if (fstat(descriptor_, &facts) != 0) return Cannot("measure", path_);
  return facts.st_size;
}

absl::StatusOr<std::chrono::nanoseconds> File::ChangeTime() const {
  return TimeOf(descriptor_, path_, &stat::st_ctim);
}

absl::StatusOr<std::chrono::nanoseconds> File::WriteTime() const {
  return TimeOf(descriptor_, path_, &stat::st_mtim);
}

absl::StatusOr<std::string> File::Read(size_t offset, size_t count) const {
  std::string bytes(count, '\0');
  size_t done = 0;
  while (done < count) {
    const ssize_t got =
        pread(descriptor_, &bytes[done], count - done, static_cast<off_t>(offset + done));
    if (got < 0) return Cannot("read", path_);
    if (got == 0) break;
    done += got;
  }
  bytes.resize(done);
  return bytes;
}

absl::Status File::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) return Cannot("write", path_);
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status File::Sync() const {
  return fsync(descriptor_) == 0 ? absl::OkStatus() : Cannot("sync", path_);
}

absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && !MeansAbsent(error.value())) return Cannot("list", path, error.value());
  return names;
}

absl::Status CheckAccess(const std::string& path, int ways) {
  if (faccessat(AT_FDCWD, path.c_str(), ways, AT_EACCESS) == 0) return absl::OkStatus();
  return Cannot((ways & W_OK) != 0 ? "write to" : "read", path);
}

absl::Status MakeFolder(const std::string& path) {
  if (IsFolder(path)) return absl::OkStatus();
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) return Cannot("create", path);
  return SyncFolder(ParentOf(path));
}

absl::Status MakeFolderAndParents(const std::string& path) {
  if (!IsFolder(path)) GPSERVE_RETURN_IF_ERROR(MakeFolderAndParents(ParentOf(path)));
  return MakeFolder(path);
}

absl::Status SyncFolder(const std::string& path) {
  GPSERVE_ASSIGN_OR_RETURN(const File folder, File::OpenToRead(path));
  return folder.Sync();
}

absl::Status LinkFile(const std::string& from, const std::string& to) {
  return link(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : Cannot("create", to);
}

absl::Status RenameFile(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : Cannot("rename", from);
}

absl::Status RemoveFile(const std::string& path) {
  return unlink(path.c_str()) == 0 || errno == ENOENT ? absl::OkStatus() : Cannot("remove", path);
}

}  // namespace gpserve::server
