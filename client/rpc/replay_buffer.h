#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace gpserve::client {

// The messages of an upload, kept so that a retry can send them again: they may have come from a
// pipe. The first few megabytes stay in memory, and the rest go to a nameless file in TMPDIR.
class ReplayBuffer {
 public:
  // Gives the next message that was recorded, or returns false after the last.
  bool Replay(google::protobuf::Message& message);

  // Adds a message, once Replay has given all the others. Without room for it the upload goes on,
  // but can no longer be repeated.
  void Record(const google::protobuf::Message& message);

  // Returns false if a message was lost.
  bool Rewind();

 private:
  bool Spill(const std::string& bytes);

  std::vector<std::string> held_;
  size_t total_bytes_ = 0;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
  std::vector<size_t> spilled_sizes_;
  size_t position_ = 0;
  bool whole_ = true;
};

}  // namespace gpserve::client
