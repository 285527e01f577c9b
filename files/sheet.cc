#include "files/sheet.h"

#include <csv.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

#include "files/cells.h"
#include "files/messages.h"
#include "fmt/compile.h"
#include "nlohmann/json.hpp"
#include "utf8.h"

namespace gpserve::files {
namespace {

// A spreadsheet would evaluate such a cell.
bool IsFormula(const std::string& text) {
  return text.size() > 1 && std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos &&
         !ParseNumber(text);
}

void AppendText(const std::string& text, Format format, std::string& out) {
  if (format == Format::kAligned) {
    out += Printable(text);
  } else if (format == Format::kJson) {
    out += JsonString(text);
  } else if (IsFormula(text)) {
    AppendText('\'' + text, format, out);
  } else if (text.find_first_of(",;\t\"\r\n") == std::string::npos) {
    out += text;
  } else {
    std::string quoted((2 * text.size()) + 2, '\0');
    out.append(quoted, 0, csv_write(quoted.data(), quoted.size(), text.data(), text.size()));
  }
}

void AppendNumber(double value, Format format, std::string& out) {
  if (format == Format::kJson && !std::isfinite(value)) {
    out += "null";
  } else if (std::isnan(value)) {
    return;
  } else if (format == Format::kAligned) {
    out += Rounded(value);
  } else {
    std::array<char, 32> digits;  // the shortest that read back exactly
    out.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
  }
}

template <typename Values>
void AppendCell(const Values& values, size_t row, Format format, std::string& out) {
  if (const auto* numbers = std::get_if<std::vector<double>>(&values)) {
    AppendNumber(numbers->at(row), format, out);
  } else if (const auto* texts = std::get_if<std::vector<std::string>>(&values)) {
    AppendText(texts->at(row), format, out);
  } else {
    out += std::get<std::vector<bool>>(values).at(row) ? "true" : "false";
  }
}

size_t Width(const std::string& text) { return utf8::distance(text.begin(), text.end()); }

}  // namespace

std::string JsonString(const std::string& text) { return nlohmann::json(text).dump(); }

std::string Rounded(double value) {
  const bool large = std::abs(value) >= 1e4 && std::abs(value) < 1e15;
  return large ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
}

void Sheet::Prepend(Sheet input) {
  for (Column& column : input.columns_) {
    if (std::ranges::count(columns_, column.name, &Column::name) > 0)
      column.name.insert(0, "input_");
  }
  std::ranges::move(columns_, std::back_inserter(input.columns_));
  *this = std::move(input);
}

void Sheet::Append(Sheet more, const std::string& prefix) {
  for (Column& column : more.columns_)
    columns_.push_back({prefix + column.name, std::move(column.values)});
}

Sheet Sheet::Select(const std::vector<size_t>& rows) const {
  Sheet selection;
  for (const Column& column : columns_) {
    std::visit(
        [&]<typename Values>(const Values& values) {
          Values chosen;
          typename Values::value_type blank = {};
          if constexpr (std::is_same_v<Values, std::vector<double>>) blank = NAN;
          for (const size_t row : rows) chosen.push_back(row == kBlankRow ? blank : values.at(row));
          selection.columns_.push_back({column.name, std::move(chosen)});
        },
        column.values);
  }
  return selection;
}

size_t Sheet::rows() const {
  return std::visit([](const auto& values) { return values.size(); }, columns_.at(0).values);
}

size_t Sheet::Bytes() const {
  size_t bytes = 0;
  for (const Column& column : columns_) {
    bytes += rows() * sizeof(std::string);
    if (const auto* texts = std::get_if<std::vector<std::string>>(&column.values)) {
      for (const std::string& text : *texts) bytes += text.size();
    }
  }
  return bytes;
}

std::string Sheet::Aligned() const {
  std::vector<std::string> lines(rows() + 1);
  for (const Column& column : columns_) {
    std::vector<std::string> cells(lines.size());
    cells[0] = Printable(column.name);
    for (size_t row = 0; row < rows(); ++row) {
      AppendCell(column.values, row, Format::kAligned, cells[row + 1]);
    }
    const size_t width = Width(std::ranges::max(cells, {}, Width));
    const bool to_right = std::holds_alternative<std::vector<double>>(column.values);
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string padding(width - Width(cells[line]), ' ');
      lines[line] += (to_right ? padding + cells[line] : cells[line] + padding) + "  ";
    }
  }
  std::string out;
  for (const std::string& line : lines)
    out += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return out;
}

std::string Sheet::Csv(bool first) const {
  std::string out;
  if (first) {
    for (const Column& column : columns_) {
      AppendText(column.name, Format::kCsv, out);
      out += ',';
    }
    out.back() = '\n';
  }
  for (size_t row = 0, count = rows(); row < count; ++row) {
    for (const Column& column : columns_) {
      AppendCell(column.values, row, Format::kCsv, out);
      out += ',';
    }
    out.back() = '\n';
  }
  return out;
}

std::string Sheet::Json(bool first) const {
  std::vector<std::string> keys;
  keys.reserve(columns_.size());
  for (const Column& column : columns_) {
    keys.push_back((keys.empty() ? "{" : ", ") + JsonString(column.name) + ": ");
  }
  std::string out = first ? "[" : "";
  for (size_t row = 0, count = rows(); row < count; ++row) {
    out += first && row == 0 ? "\n  " : ",\n  ";
    for (size_t i = 0; i < columns_.size(); ++i) {
      AppendCell(columns_[i].values, row, Format::kJson, out += keys[i]);
    }
    out += '}';
  }
  return out;
}

std::string Sheet::Render(Format format, bool first) const {
  if (format == Format::kAligned) return Aligned();  // each sheet has its own widths and header
  return format == Format::kCsv ? Csv(first) : Json(first);
}

std::string Sheet::Ending(Format format) { return format == Format::kJson ? "\n]\n" : ""; }

void Sheet::Print(Format format) const { files::Print(Render(format, true) + Ending(format)); }

}  // namespace gpserve::files
