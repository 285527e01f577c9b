#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gpserve::server {

// Cuts UTF-8 text of over `longest` bytes between characters, and ends it with the ellipsis.
inline std::string Shortened(std::string text, size_t longest, std::string_view ellipsis = "...") {
  if (text.size() <= longest) return text;
  while (longest > 0 && (static_cast<unsigned char>(text[longest]) & 0xC0U) == 0x80U) --longest;
  return text.replace(longest, std::string::npos, ellipsis);
}

}  // namespace gpserve::server
