#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpserve::server {

// Markup. Text of any other type is escaped on its way in, so that it stays text.
class Html {
 public:
  Html() = default;
  // NOLINTBEGIN(google-explicit-constructor): text must convert, to be escaped
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}
  // NOLINTEND(google-explicit-constructor)

  // `opening` is the tag's name and any attributes. It must hold nothing that a user wrote.
  static Html Element(std::string_view opening, const Html& content = {});

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html first, const Html& second) { return first += second; }

  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

// The first cell of each row is its heading. `headings` may be empty.
Html TableOf(const std::vector<Html>& headings, const std::vector<std::vector<Html>>& rows);

// A number for a person to read.
std::string Rounded(double value);

}  // namespace gpserve::server
