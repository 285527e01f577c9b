#include "server/descriptors.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace gpserve::server {
namespace {

size_t DescriptorsForConnections() {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur - (files.rlim_cur / 8);
}

}  // namespace

size_t AllowManyConnections() {
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return DescriptorsForConnections();
}

}  // namespace gpserve::server

// gRPC has no limit on connections, and release 1.51 stops listening for good when accept4 lacks a
// resource. So this takes the C library's place. It closes the connections for which there is no
// room, and reports a shortage as an empty queue, after which gRPC waits for the next client.
// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" int accept4(int listener, sockaddr* address, socklen_t* length, int flags) {
  const auto accepted = static_cast<int>(syscall(SYS_accept4, listener, address, length, flags));
  if (accepted < 0) {
    if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) errno = EAGAIN;
    return -1;
  }
  // A new descriptor is the lowest free one, so all below it are taken.
  if (std::cmp_less(accepted, gpserve::server::DescriptorsForConnections())) return accepted;
  close(accepted);
  errno = EINTR;  // so that it goes on to the next in the queue
  return -1;
}
