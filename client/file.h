#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "client/messages.h"

namespace gpserve::client {

// A file, or standard input if the path is "-". Every error is a Failure that names it.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  // Appends up to `size` bytes to `bytes`. Returns false at the end of the file.
  bool ReadInto(std::string& bytes, size_t size);
  std::string ReadAll();

  const std::string& name() const { return name_; }

 private:
  std::string name_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

enum class Readers : uint8_t {
  kOwner,
  kUsual,  // those of the file that it replaces, or else those that the umask allows
};

// A file that appears, or replaces an older one, only on Commit. Unless it is for its owner alone,
// the path may be a link, which is followed, or a pipe or a device, which is written at once.
class OutputFile {
 public:
  OutputFile(const std::string& path, Readers readers);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void Write(std::string_view bytes);
  void Commit();

 private:
  std::string name_;
  std::string path_;
  std::string draft_path_;  // empty for a pipe or a device
  FILE* draft_ = nullptr;
};

}  // namespace gpserve::client
