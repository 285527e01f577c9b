#include "server/report/html.h"

#include <cmath>

#include "absl/strings/str_replace.h"
#include "fmt/format.h"

namespace gpserve::server {

Html::Html(std::string_view text)
    : markup_(absl::StrReplaceAll(
          {text.data(), text.size()},
          {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}})) {}

Html Html::Element(std::string_view opening, const Html& content) {
  Html element;
  element.markup_ =
      fmt::format("<{}>{}</{}>", opening, content.markup_, opening.substr(0, opening.find(' ')));
  return element;
}

Html TableOf(const std::vector<Html>& headings, const std::vector<std::vector<Html>>& rows) {
  Html head;
  for (const Html& heading : headings) head += Html::Element("th scope='col'", heading);
  Html body;
  for (const std::vector<Html>& row : rows) {
    Html cells;
    for (const Html& cell : row)
      cells += Html::Element(&cell == row.data() ? "th scope='row'" : "td", cell);
    body += Html::Element("tr", cells);
  }
  return Html::Element(
      "table", (headings.empty() ? Html() : Html::Element("thead", Html::Element("tr", head))) +
                   Html::Element("tbody", body));
}

std::string Rounded(double value) {
  const bool whole = std::abs(value) >= 1000 && std::abs(value) < 1e12;
  return whole ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value + 0.0);
}

}  // namespace gpserve::server
