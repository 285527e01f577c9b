#pragma once

#include <zlib.h>

#include <memory>
#include <string>

#include "client/input/source.h"
#include "unicode/ucnv.h"

namespace gpserve::client {

// The text of a table, from a file or from standard input if the path is "-". It may be compressed
// with gzip, and may be a workbook, whose sheet then comes as lines of cells between tabs.
class TextFile {
 public:
  TextFile(const std::string& path, const FileOptions& options);

  // Appends some more, as UTF-8 if its encoding was stated. Returns false at the end.
  bool ReadInto(std::string& text);
  const std::string& name() const { return name_; }
  bool is_workbook() const { return is_workbook_; }

 private:
  bool ReadBytes(std::string& bytes);
  void Decode(const std::string& bytes, bool last, std::string& text);

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::string encoding_;
  icu::LocalUConverterPointer decoder_;

  std::string ahead_;
  bool is_workbook_ = false;
};

}  // namespace gpserve::client
