#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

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

// A file that only its owner may read. It appears, or replaces an older one, only on Commit.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void Write(std::string_view bytes);
  void Commit();

 private:
  std::string path_;
  std::string draft_path_;
  FILE* draft_ = nullptr;
};

// Writes to standard output, and fails if the bytes do not get there.
void Print(std::string_view bytes);

}  // namespace gpserve::client
