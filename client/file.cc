#include "client/file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

#include "client/messages.h"

namespace gpserve::client {
namespace {

void Check(bool succeeded, std::string_view verb, std::string_view name) {
  if (!succeeded) throw Failure("cannot {} {}: {}", verb, name, std::strerror(errno));
}

void WriteTo(FILE* file, std::string_view bytes, std::string_view name) {
  Check(std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fflush(file) == 0,
        "write", name);
}

}  // namespace

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? stdin : std::fopen(path.c_str(), "rb"), std::fclose) {
  Check(file_ != nullptr, "read", name_);
}

bool InputFile::ReadInto(std::string& bytes, size_t size) {
  const size_t before = bytes.size();
  bytes.resize(before + size);
  bytes.resize(before + std::fread(&bytes[before], 1, size, file_.get()));
  Check(std::ferror(file_.get()) == 0, "read", name_);
  return bytes.size() > before;
}

std::string InputFile::ReadAll() {
  std::string bytes;
  while (ReadInto(bytes, BUFSIZ)) {
  }
  return bytes;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)), draft_path_(path_ + ".XXXXXX") {
  if (std::filesystem::exists(path_) && !std::filesystem::is_regular_file(path_)) {
    throw Failure("{} is not a regular file; name one, or - for standard output", path_);
  }
  const int descriptor = mkstemp(draft_path_.data());
  if (descriptor >= 0) draft_ = fdopen(descriptor, "wb");
  Check(draft_ != nullptr, "write", path_);
}

OutputFile::~OutputFile() {
  std::fclose(draft_);
  std::remove(draft_path_.c_str());
}

void OutputFile::Write(std::string_view bytes) { WriteTo(draft_, bytes, path_); }

void OutputFile::Commit() {
  Check(fsync(fileno(draft_)) == 0 && std::rename(draft_path_.c_str(), path_.c_str()) == 0, "write",
        path_);
}

void Print(std::string_view bytes) { WriteTo(stdout, bytes, "standard output"); }

}  // namespace gpserve::client
