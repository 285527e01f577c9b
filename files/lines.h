#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "files/text_file.h"

namespace gpserve::files {

// The most that one line, or one quoted cell, may hold.
inline constexpr size_t kLongestLine = 16 << 20;

// Whether these are UTF-8 without a NUL, which marks UTF-16 or a binary file.
bool IsText(std::string_view bytes);

// The lines of a UTF-8 file, which may end in LF, CRLF or CR, without their ends.
class Lines {
 public:
  Lines(Input& input, const v1::FileFormat& format) : input_(input), file_(input, format) {}

  // The view lasts until the next call.
  std::optional<std::string_view> Next();

  // The next `count` lines, or fewer if they are long or the file ends. Next gives them again.
  std::vector<std::string> Peek(size_t count);

  // Of the line that Next gave last, from 1.
  size_t number() const { return number_; }
  bool is_workbook() const { return file_.is_workbook(); }

 private:
  // The offset from `start_` of the end of the line, reading more of the file as needed.
  size_t FindEnd();

  Input& input_;
  TextFile file_;
  std::string buffer_;
  size_t reserved_ = 0;  // the most that the buffer has held
  size_t start_ = 0;
  size_t number_ = 0;
  bool peeking_ = false;
};

}  // namespace gpserve::files
