#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "files/messages.h"

namespace gpserve::files {

// A source of a file's bytes, which also receives the reader's notes and its use of memory.
class Input {
 public:
  explicit Input(std::string name) : name_(std::move(name)) {}
  virtual ~Input() = default;

  const std::string& name() const { return name_; }

  // Appends some more. Returns false at the end.
  bool ReadInto(std::string& bytes) {
    const size_t before = bytes.size();
    Read(bytes);
    size_ += bytes.size() - before;
    return bytes.size() > before;
  }

  // A Failure if the bytes so far have grown into far more than a real table's would, by
  // compression, by shared text or by blank cells.
  void CheckGrowth(size_t bytes) const {
    constexpr size_t kAlways = 16;  // MiB
    constexpr size_t kTimes = 250;
    if (bytes <= (kAlways << 20) + (kTimes * size_)) return;
    throw Failure(
        "{} unpacks to over the limit of {} MiB and {} times its size; delete any stray or empty "
        "cells, or save it as plain CSV",
        name_, kAlways, kTimes);
  }

  // Something was skipped.
  virtual void Note(std::string_view message) = 0;
  // The reader is about to hold so many more bytes. This may throw, to end the reading.
  virtual void Reserve(size_t /*bytes*/) {}

 private:
  // Appends nothing only at the end.
  virtual void Read(std::string& bytes) = 0;

  std::string name_;
  size_t size_ = 0;
};

}  // namespace gpserve::files
