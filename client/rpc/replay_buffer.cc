#include "client/rpc/replay_buffer.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "client/messages.h"
#include "google/protobuf/message.h"

namespace gpserve::client {
namespace {

constexpr size_t kMostHeldBytes = 8 << 20;

FILE* OpenNamelessFile() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "gpserve-XXXXXX";
  const int descriptor = error ? -1 : mkstemp(path.data());
  if (descriptor < 0) return nullptr;
  unlink(path.c_str());
  return fdopen(descriptor, "w+b");
}

}  // namespace

bool ReplayBuffer::Replay(google::protobuf::Message& message) {
  if (position_ < held_.size()) return message.ParseFromString(held_[position_++]);
  if (position_ == held_.size() + spilled_sizes_.size()) return false;
  std::string bytes(spilled_sizes_[position_++ - held_.size()], '\0');
  if (std::fread(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() ||
      !message.ParseFromString(bytes)) {
    throw Failure("cannot read back the temporary copy of the upload");
  }
  return true;
}

void ReplayBuffer::Record(const google::protobuf::Message& message) {
  if (!whole_) return;
  std::string bytes = message.SerializeAsString();
  total_bytes_ += bytes.size();
  if (total_bytes_ <= kMostHeldBytes) {
    held_.push_back(std::move(bytes));
  } else if (Spill(bytes)) {
    spilled_sizes_.push_back(bytes.size());
  } else {
    whole_ = false;
    file_.reset();
    return;
  }
  ++position_;
}

bool ReplayBuffer::Spill(const std::string& bytes) {
  if (file_ == nullptr) file_.reset(OpenNamelessFile());
  return file_ != nullptr && std::fseek(file_.get(), 0, SEEK_END) == 0 &&
         std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size() &&
         std::fflush(file_.get()) == 0;
}

bool ReplayBuffer::Rewind() {
  position_ = 0;
  return whole_ && (file_ == nullptr || std::fseek(file_.get(), 0, SEEK_SET) == 0);
}

}  // namespace gpserve::client
