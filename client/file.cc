#include "client/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace gpserve::client {
namespace {

void Check(bool succeeded, std::string_view verb, std::string_view name) {
  if (!succeeded) throw Failure("cannot {} {}: {}", verb, name, std::strerror(errno));
}

mode_t ModeOfNewFiles() {
  const mode_t mask = umask(S_IRWXG | S_IRWXO);  // It can only be read by setting it.
  umask(mask);
  return DEFFILEMODE & ~mask;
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

OutputFile::OutputFile(const std::string& path, Readers readers) : name_(path), path_(path) {
  struct stat older = {};
  const bool exists = stat(path.c_str(), &older) == 0;
  if (exists && !S_ISREG(older.st_mode)) {
    if (readers == Readers::kOwner)
      throw Failure("{} is not a regular file; name one, or - for standard output", name_);
    draft_ = std::fopen(path.c_str(), "wb");
  } else {
    if (exists && readers == Readers::kUsual) path_ = std::filesystem::canonical(path);
    draft_path_ = path_ + ".XXXXXX";
    const int descriptor = mkstemp(draft_path_.data());
    if (descriptor >= 0) draft_ = fdopen(descriptor, "wb");
  }
  Check(draft_ != nullptr, "write", name_);
  // A file system without modes refuses this, which does no harm.
  if (readers == Readers::kUsual && !draft_path_.empty())
    fchmod(fileno(draft_), exists ? older.st_mode & ACCESSPERMS : ModeOfNewFiles());
}

OutputFile::~OutputFile() {
  std::fclose(draft_);
  if (!draft_path_.empty()) std::remove(draft_path_.c_str());
}

void OutputFile::Write(std::string_view bytes) {
  Check(std::fwrite(bytes.data(), 1, bytes.size(), draft_) == bytes.size() &&
            std::fflush(draft_) == 0,
        "write", name_);
}

void OutputFile::Commit() {
  if (draft_path_.empty()) return;
  Check(fsync(fileno(draft_)) == 0 && std::rename(draft_path_.c_str(), path_.c_str()) == 0, "write",
        name_);
}

}  // namespace gpserve::client
