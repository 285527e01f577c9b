#include "files/lines.h"

#include <algorithm>
#include <utility>

#include "files/messages.h"
#include "utf8.h"

namespace gpserve::files {
namespace {

constexpr size_t kCopiesOfALine = 5;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

bool IsText(std::string_view bytes) {
  return utf8::is_valid(bytes.begin(), bytes.end()) && bytes.find('\0') == std::string_view::npos;
}

size_t Lines::FindEnd() {
  for (size_t searched = 0;;) {
    const std::string_view rest = std::string_view(buffer_).substr(start_);
    const size_t line_feed = std::min(rest.find('\n', searched), rest.size());
    const size_t end = std::min(rest.substr(0, line_feed).find('\r', searched), line_feed);
    if (end + 1 < rest.size()) return end;  // the byte after it tells CR from CRLF
    if (end > kLongestLine) {
      throw Failure("{}, line {}: it is over the limit of {} bytes; is this a CSV file?",
                    input_.name(), number_ + 1, kLongestLine);
    }
    if (!peeking_) buffer_.erase(0, std::exchange(start_, 0));
    if (!file_.ReadInto(buffer_)) return end;
    searched = end;
    // A long line is also in what Peek gave, in the splitter and in its cells. A workbook's text is
    // all here at once, and has been counted.
    if (buffer_.size() > reserved_ && !is_workbook())
      input_.Reserve(kCopiesOfALine * (buffer_.size() - std::exchange(reserved_, buffer_.size())));
  }
}

std::optional<std::string_view> Lines::Next() {
  const size_t end = FindEnd();
  const std::string_view rest = std::string_view(buffer_).substr(start_);
  if (rest.empty()) return std::nullopt;
  start_ += std::min(rest.size(), end + (rest.substr(end).starts_with("\r\n") ? 2 : 1));

  std::string_view line = rest.substr(0, end);
  if (++number_ == 1 && line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (!IsText(line)) {
    throw Failure(
        "{}, line {}: this is not UTF-8 text, or it holds a NUL; pass its --encoding, such as "
        "windows-1252 or utf-16",
        input_.name(), number_);
  }
  return line;
}

std::vector<std::string> Lines::Peek(size_t count) {
  const size_t start = start_;
  const size_t number = number_;
  peeking_ = true;
  std::vector<std::string> lines;
  while (lines.size() < count && start_ - start < kLongestLine) {
    const std::optional<std::string_view> line = Next();
    if (!line) break;
    lines.emplace_back(*line);
  }
  peeking_ = false;
  start_ = start;
  number_ = number;
  return lines;
}

}  // namespace gpserve::files
