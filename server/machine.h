#pragma once

#include <cstddef>
#include <string>

namespace gpserve::server {

// What this process may use.
struct Machine {
  int cores = 1;
  size_t memory_bytes = 0;
};

// The least of the hardware, the CPU affinity, and the limits of the process's cgroup and of those
// above it, in version 1 or 2.
Machine MeasureMachine(const std::string& cgroup_root);

size_t ResidentBytes();

// Fits and batches free and take again matrices of a few megabytes. By default the allocator would
// hand each back to the kernel, and pay for its page faults every time. Each of its many arenas
// keeps its own, so a small server keeps little.
void KeepFreedMemory(size_t memory_bytes);

}  // namespace gpserve::server
