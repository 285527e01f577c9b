// Preloaded into a real server, this stands between it and the disk. $DISK_FAULTS is a folder.
// Each call that changes the store adds a line to its file "trace". If its file "plan" says
// "STEP ERRNO", the call that makes that line fails so, or kills the server if ERRNO is 0.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

namespace {

bool Fails(const char* call, const std::string& path) {
  if (path.find("/store/models") == std::string::npos) return false;
  const std::string folder = std::getenv("DISK_FAULTS");
  std::ofstream(folder + "/trace", std::ios::app) << call << ' ' << path << '\n';
  std::ifstream trace(folder + "/trace");
  const auto step = std::count(std::istreambuf_iterator<char>(trace), {}, '\n');

  int planned_step = 0;
  int error = 0;
  std::ifstream(folder + "/plan") >> planned_step >> error;
  if (step != planned_step) return false;
  if (error == 0) std::raise(SIGKILL);
  errno = error;
  return true;
}

std::string PathOf(int descriptor) {
  std::error_code unused;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), unused);
}

template <typename... Arguments>
int Perform(const char* call, const std::string& path, long number, Arguments... arguments) {
  return Fails(call, path) ? -1 : static_cast<int>(syscall(number, arguments...));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" {

ssize_t write(int descriptor, const void* bytes, size_t count) {
  return Perform("write", PathOf(descriptor), SYS_write, descriptor, bytes, count);
}

int fsync(int descriptor) { return Perform("fsync", PathOf(descriptor), SYS_fsync, descriptor); }

int mkdir(const char* path, mode_t mode) noexcept {
  return Perform("mkdir", path, SYS_mkdirat, AT_FDCWD, path, mode);
}

int link(const char* from, const char* to) noexcept {
  return Perform("link", to, SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int rename(const char* from, const char* to) noexcept {
  return Perform("rename", to, SYS_renameat, AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char* path) noexcept {
  return Perform("unlink", path, SYS_unlinkat, AT_FDCWD, path, 0);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
