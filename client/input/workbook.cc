#include "client/input/workbook.h"

#include <zip.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/input/cells.h"
#include "client/messages.h"
#include "fmt/ranges.h"
#include "pugixml.hpp"

namespace gpserve::client {
namespace {

constexpr size_t kMostColumns = 16'384;
constexpr size_t kMostRows = 1 << 20;

enum class Look : uint8_t { kNumber, kPercent, kDate, kTime };

// Some programs give their elements a prefix.
bool Is(pugi::xml_node node, std::string_view name) {
  const std::string_view own = node.name();
  return own.substr(own.find(':') + 1) == name;
}

pugi::xml_node Child(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node node) { return Is(node, name); });
}

// A text may be in runs of several fonts, beside a phonetic guide that is no part of it.
std::string TextOf(pugi::xml_node item) {
  std::string text;
  for (const pugi::xml_node part : item.children()) {
    if (Is(part, "t")) text += part.child_value();
    if (Is(part, "r")) text += Child(part, "t").child_value();
  }
  return text;
}

// The formats that need no code, by their numbers in ECMA-376.
Look LookOfBuiltIn(int id) {
  if (id == 9 || id == 10) return Look::kPercent;
  if ((id >= 18 && id <= 21) || (id >= 45 && id <= 47)) return Look::kTime;
  return (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ? Look::kDate
                                                                                    : Look::kNumber;
}

Look LookOfCode(std::string_view code) {
  std::string signs;  // without literal text, colours and locales
  for (size_t i = 0; i < code.size(); ++i) {
    if (code[i] == '"' || code[i] == '[') {
      const size_t end = std::min(code.find(code[i] == '"' ? '"' : ']', i + 1), code.size());
      if (code.substr(i).starts_with("[h")) signs += 'h';
      i = end;
    } else if (code[i] == '\\' || code[i] == '_' || code[i] == '*') {
      ++i;
    } else {
      signs += absl::ascii_tolower(code[i]);
    }
  }
  if (signs.find_first_of("yd") != std::string::npos) return Look::kDate;
  if (signs.find_first_of("hs") != std::string::npos) return Look::kTime;
  if (absl::StrContains(signs, "mm")) return Look::kDate;
  return absl::StrContains(signs, '%') ? Look::kPercent : Look::kNumber;
}

class Workbook {
 public:
  Workbook(std::string_view bytes, const std::string& name) : name_(name) {
    if (bytes.size() > kLargestWorkbook) throw TooLarge();
    zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
    archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (archive_ == nullptr) zip_source_free(source);
    const pugi::xml_document book = Part("xl/workbook.xml");
    if (book.document_element().empty())
      throw Failure(
          "{} is a zip archive, but not an .xlsx workbook; unpack it, or save it as .xlsx or CSV",
          name_);
    // Day 0 is the last but one of 1899, since the format takes 1900 for a leap year.
    first_day_ = Child(book.document_element(), "workbookPr").attribute("date1904").as_bool()
                     ? -24'107
                     : -25'569;
    FindSheets(book.document_element());
    for (const pugi::xml_document shared = Part("xl/sharedStrings.xml");
         const pugi::xml_node item : shared.document_element())
      texts_.push_back(TextOf(item));
    FindLooks(Part("xl/styles.xml").document_element());
  }

  std::string Choose(const std::string& wanted) const {
    std::vector<std::string> names;
    for (const Sheet& sheet : sheets_) {
      if (sheet.name == wanted) return AsText(sheet);
      names.push_back(sheet.name);
    }
    if (!wanted.empty()) {
      const double number = ParseNumber(wanted).value_or(0);
      if (number >= 1 && number <= static_cast<double>(sheets_.size()))
        return AsText(sheets_[static_cast<size_t>(number) - 1]);
      throw Failure("{} has no sheet {}; {}", name_, Quoted(wanted), Alternatives(wanted, names));
    }
    std::string only;
    for (const Sheet& sheet : sheets_) {
      std::string text = sheet.hidden ? "" : AsText(sheet);
      if (text.empty()) continue;
      if (!only.empty())
        throw Failure("{} has several sheets, so pass --sheet; {}", name_, Alternatives("", names));
      only = std::move(text);
    }
    return only;
  }

 private:
  struct Sheet {
    std::string name;
    std::string path;
    bool hidden;
  };

  Failure TooLarge() const {
    return Failure("{} is over the limit of {} bytes once unpacked; save it as CSV", name_,
                   kLargestWorkbook);
  }
  Failure Damaged() const { return Failure("{} is a damaged workbook; save it again", name_); }

  // It is empty if there is no such part.
  pugi::xml_document Part(const std::string& path) const {
    if (archive_ == nullptr) throw Damaged();
    pugi::xml_document document;
    zip_stat_t entry;
    if (zip_stat(archive_.get(), path.c_str(), ZIP_FL_NOCASE, &entry) != 0) return document;
    if (entry.size > kLargestWorkbook) throw TooLarge();
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
        zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
    // The checksum is checked only at the end, so this asks for a byte more.
    std::string xml(entry.size + 1, 0);
    if (file == nullptr ||
        std::cmp_not_equal(zip_fread(file.get(), xml.data(), xml.size()), entry.size) ||
        zip_fread(file.get(), &xml.back(), 1) != 0 ||
        !document.load_buffer(xml.data(), entry.size,
                              pugi::parse_default | pugi::parse_ws_pcdata_single))
      throw Damaged();
    return document;
  }

  void FindSheets(pugi::xml_node book) {
    const pugi::xml_document links = Part("xl/_rels/workbook.xml.rels");
    for (const pugi::xml_node sheet : Child(book, "sheets")) {
      const pugi::xml_attribute id = sheet.find_attribute(
          [](pugi::xml_attribute each) { return absl::EndsWith(each.name(), ":id"); });
      const std::string target = links.document_element()
                                     .find_child_by_attribute("Id", id.value())
                                     .attribute("Target")
                                     .value();
      sheets_.push_back({sheet.attribute("name").value(),
                         target.starts_with('/') ? target.substr(1) : "xl/" + target,
                         absl::EndsWith(sheet.attribute("state").value(), "idden")});
    }
  }

  void FindLooks(pugi::xml_node styles) {
    std::map<int, Look> coded;
    for (const pugi::xml_node format : Child(styles, "numFmts"))
      coded[format.attribute("numFmtId").as_int()] =
          LookOfCode(format.attribute("formatCode").value());
    for (const pugi::xml_node style : Child(styles, "cellXfs")) {
      const int id = style.attribute("numFmtId").as_int();
      looks_.push_back(coded.contains(id) ? coded[id] : LookOfBuiltIn(id));
    }
  }

  std::string ValueOf(pugi::xml_node cell) const {
    const std::string_view type = cell.attribute("t").value();
    const pugi::xml_text value = Child(cell, "v").text();
    if (type == "inlineStr") return TextOf(Child(cell, "is"));
    if (*value.get() == 0 && type != "str" && !Child(cell, "f").empty())
      throw Failure(
          "{}, cell {}: its formula was never worked out; open the workbook in a spreadsheet and "
          "save it",
          name_, Quoted(cell.attribute("r").value()));
    if (*value.get() == 0) return "";
    if (type == "s" && value.as_ullong() >= texts_.size()) throw Damaged();
    if (type == "s") return texts_[value.as_ullong()];
    if (type == "b") return value.as_bool() ? "TRUE" : "FALSE";
    const size_t style = cell.attribute("s").as_uint();
    const double number = ParseNumber(value.get()).value_or(NAN);
    if ((!type.empty() && type != "n") || !std::isfinite(number)) return value.get();
    const Look look =
        style < looks_.size() && std::abs(number) < 1e7 ? looks_[style] : Look::kNumber;
    if (look == Look::kPercent) return fmt::format("{:.15g}%", 100 * number);
    if (look == Look::kDate) return FormatDate(first_day_ + number);
    if (look == Look::kNumber || number < 0) return fmt::format("{}", number);
    const int64_t seconds = std::llround(86'400 * number);
    return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  }

  // Those up to the last that is not empty.
  std::vector<std::string> CellsOf(pugi::xml_node row) const {
    std::vector<std::string> cells;
    for (size_t place = 0; const pugi::xml_node cell : row) {
      size_t stated = 0;
      for (const char* letter = cell.attribute("r").value();
           absl::ascii_isupper(*letter) && stated <= kMostColumns; ++letter)
        stated = (26 * stated) + (*letter - 'A' + 1);
      place = stated > 0 ? stated : place + 1;
      if (place > kMostColumns) throw Damaged();
      if (std::string value = ValueOf(cell); !value.empty()) {
        cells.resize(std::max(cells.size(), place));
        cells[place - 1] =
            '"' + absl::StrReplaceAll(value, {{"\"", "\"\""}, {"\r", ""}, {"\n", " "}}) + '"';
      }
    }
    return cells;
  }

  std::string AsText(const Sheet& sheet) const {
    const pugi::xml_document document = Part(sheet.path);
    // A sheet leaves out its empty cells and rows. Each line gets all its tabs once their number is
    // known.
    std::vector<std::pair<std::string, size_t>> lines;
    size_t width = 0;
    size_t bytes = 0;
    for (size_t place = 0;
         const pugi::xml_node row : Child(document.document_element(), "sheetData")) {
      place = row.attribute("r").as_ullong(place + 1);
      if (place == 0 || place > kMostRows) throw Damaged();
      const std::vector<std::string> cells = CellsOf(row);
      if (cells.empty()) continue;
      lines.resize(std::max(lines.size(), place), {"", 1});
      lines[place - 1] = {fmt::format("{}", fmt::join(cells, "\t")), cells.size()};
      width = std::max(width, cells.size());
      bytes += lines[place - 1].first.size();
      if (bytes + (width * lines.size()) > kLargestWorkbook) throw TooLarge();
    }
    std::string text;
    for (const auto& [line, cells] : lines)
      text += (line.empty() ? "\"\"" : line) + std::string(width - cells, '\t') + '\n';
    return text;
  }

  const std::string& name_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
  std::vector<Sheet> sheets_;
  std::vector<std::string> texts_;  // that cells share
  std::vector<Look> looks_;         // of each style
  double first_day_ = 0;            // in days since 1970
};

}  // namespace

std::string SheetAsText(std::string_view bytes, const std::string& sheet, const std::string& name) {
  return Workbook(bytes, name).Choose(sheet);
}

}  // namespace gpserve::client
