#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fmt/format.h"

namespace gpserve::files {

// Ends a command or a call. The message is for the user, and says what to do.
class Failure : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// Writes to standard output, and fails if the bytes do not get there.
void Print(std::string_view bytes);

// Spells out control characters, so that text from a file cannot steer a terminal.
std::string Printable(std::string_view text);

// At most so many bytes, cut between characters.
std::string_view FirstBytes(std::string_view text, size_t most);

// Printable, shortened, and in double quotes.
std::string Quoted(std::string_view text);

// "1 row", "2 rows".
std::string Counted(size_t count, std::string_view noun);

// The end of a sentence about a name that is not among `names`: the nearest, or else the first few.
std::string Alternatives(std::string_view wanted, const std::vector<std::string>& names);

}  // namespace gpserve::files
