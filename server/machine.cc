#include "server/machine.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"

namespace gpserve::server {
namespace {

using std::filesystem::path;

// Gives 0 for an absent file, and for "max" and -1, which mean no limit.
size_t NumberIn(const path& file, int position = 0) {
  std::ifstream in(file);
  long long number = 0;
  for (int i = 0; i <= position; ++i) in >> number;
  return in && number > 0 ? number : 0;
}

size_t NumberAfter(const std::string& key, const path& file) {
  std::ifstream in(file);
  size_t number = 0;
  for (std::string word; in >> word >> number;) {
    if (word == key) return number;
  }
  return 0;
}

void ApplyLimits(const path& group, Machine& machine) {
  const auto limit_cores = [&](size_t quota, size_t period) {
    // Rounds down: a fit that uses up the quota gets predictions throttled too.
    if (quota == 0 || period == 0) return;
    machine.cores = static_cast<int>(std::clamp<size_t>(quota / period, 1, machine.cores));
  };
  limit_cores(NumberIn(group / "cpu.max"), NumberIn(group / "cpu.max", 1));
  limit_cores(NumberIn(group / "cpu.cfs_quota_us"), NumberIn(group / "cpu.cfs_period_us"));
  // Above memory.high a process is throttled, not killed, which is hardly better. Version 1 tells
  // in memory.stat of the limits of parents that are not mounted.
  for (const size_t bytes : {NumberIn(group / "memory.max"), NumberIn(group / "memory.high"),
                             NumberIn(group / "memory.limit_in_bytes"),
                             NumberAfter("hierarchical_memory_limit", group / "memory.stat")}) {
    if (bytes > 0) machine.memory_bytes = std::min(machine.memory_bytes, bytes);
  }
}

}  // namespace

Machine MeasureMachine(const std::string& cgroup_root) {
  cpu_set_t allowed = {};
  sched_getaffinity(0, sizeof allowed, &allowed);
  Machine machine{.cores = std::max(1, CPU_COUNT(&allowed)),
                  .memory_bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize()};

  // Each line is NUMBER:CONTROLLERS:PATH. In a container only the top of the path may be mounted.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    path group = path(cgroup_root) / fields.at(1);
    ApplyLimits(group, machine);
    for (const path& step : path(fields.at(2)).relative_path()) ApplyLimits(group /= step, machine);
  }
  return machine;
}

size_t ResidentBytes() { return NumberIn("/proc/self/statm", 1) * getpagesize(); }

void KeepFreedMemory(size_t memory_bytes) {
  const auto largest_kept =
      static_cast<int>(std::clamp<size_t>(memory_bytes / 512, 128 << 10, 32 << 20));
  mallopt(M_MMAP_THRESHOLD, largest_kept);
  mallopt(M_TRIM_THRESHOLD, 2 * largest_kept);
  mallopt(M_TOP_PAD, largest_kept / 16);
}

}  // namespace gpserve::server
