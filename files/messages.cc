#include "files/messages.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <iterator>

#include "utf8.h"

namespace gpserve::files {
namespace {

constexpr size_t kLongestQuote = 60;
constexpr size_t kNamesListed = 8;

// The length of the stretch in which two names differ, once their shared ends are set aside.
size_t Difference(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) {
    return std::tolower(x) == std::tolower(y);
  };
  const auto [a_from, b_from] = std::ranges::mismatch(a, b, same);
  const auto [a_to, b_to] = std::mismatch(a.rbegin(), std::reverse_iterator(a_from), b.rbegin(),
                                          std::reverse_iterator(b_from), same);
  return std::max(a_to.base() - a_from, b_to.base() - b_from);
}

}  // namespace

void Print(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0)
    throw Failure("cannot write standard output: {}", std::strerror(errno));
}

std::string Printable(std::string_view text) {
  std::u32string letters;
  const std::string valid = utf8::replace_invalid(std::string(text));
  utf8::utf8to32(valid.begin(), valid.end(), std::back_inserter(letters));
  std::string shown;
  for (const char32_t letter : letters) {
    if (letter < 0x20 || (letter >= 0x7F && letter < 0xA0)) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned>(letter));
    } else {
      utf8::append(letter, std::back_inserter(shown));
    }
  }
  return shown;
}

std::string_view FirstBytes(std::string_view text, size_t most) {
  if (text.size() <= most) return text;
  while (most > 0 && (static_cast<unsigned char>(text[most]) & 0xC0U) == 0x80U) --most;
  return text.substr(0, most);
}

std::string Quoted(std::string_view text) {
  return fmt::format("\"{}{}\"", Printable(FirstBytes(text, kLongestQuote)),
                     text.size() > kLongestQuote ? "..." : "");
}

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string Alternatives(std::string_view wanted, const std::vector<std::string>& names) {
  if (names.empty()) return "there are none";
  const auto difference = [&](const std::string& name) { return Difference(wanted, name); };
  const std::string& nearest = *std::ranges::min_element(names, {}, difference);
  if (difference(nearest) < std::min(wanted.size(), 3 + (wanted.size() / 2))) {
    return "did you mean " + Quoted(nearest) + "?";
  }
  std::string list = "there are " + Quoted(names.front());
  for (size_t i = 1; i < std::min(names.size(), kNamesListed); ++i) list += ", " + Quoted(names[i]);
  return names.size() > kNamesListed ? list + ", ..." : list;
}

}  // namespace gpserve::files
