#pragma once

#include <zlib.h>

#include <memory>
#include <string>

#include "files/input.h"
#include "gpserve/v1/gpserve.pb.h"
#include "unicode/ucnv.h"

namespace gpserve::files {

// The text of a table. It may be compressed with gzip, and may be a workbook, whose sheet then
// comes as lines of cells between tabs.
class TextFile {
 public:
  TextFile(Input& input, const v1::FileFormat& format);

  // Appends some more, as UTF-8 if its encoding was stated. Returns false at the end.
  bool ReadInto(std::string& text);
  bool is_workbook() const { return is_workbook_; }

 private:
  bool ReadBytes(std::string& bytes);
  bool Inflate(std::string& bytes);
  void Decode(const std::string& bytes, bool last, std::string& text);

  Input& input_;
  std::string encoding_;
  icu::LocalUConverterPointer decoder_;

  z_stream stream_ = {};
  std::unique_ptr<z_stream, int (*)(z_stream*)> inflater_{nullptr, inflateEnd};  // if it is gzip
  std::string packed_;
  bool within_member_ = true;
  size_t inflated_ = 0;

  std::string ahead_;
  bool is_workbook_ = false;
};

}  // namespace gpserve::files
