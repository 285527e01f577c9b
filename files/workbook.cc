#include "files/workbook.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "core/text/spelling.h"
#include "files/cells.h"
#include "files/grid.h"
#include "files/number_formats.h"
#include "unicode/unistr.h"

namespace gpserve::files {
namespace {

std::optional<size_t> WholeNumber(std::string_view text, int base = 10) {
  size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool IsTrue(std::string_view text) { return text == "1" || text == "true"; }

// What XML cannot hold is written like _x000D_, as a unit of UTF-16.
std::string Unescaped(std::string_view text) {
  constexpr size_t kLength = 7;
  std::string plain;
  icu::UnicodeString units;
  for (size_t at = 0; at < text.size();) {
    const std::string_view next = text.substr(at, kLength);
    const bool is_escape = next.size() == kLength && next.starts_with("_x") && next.ends_with('_');
    if (const auto unit = is_escape ? WholeNumber(next.substr(2, 4), 16) : std::nullopt) {
      if (*unit != 0) units += static_cast<char16_t>(*unit);
      at += kLength;
      continue;
    }
    if (units.length() > 0) std::exchange(units, {}).toUTF8String(plain);
    plain += text[at++];
  }
  return units.toUTF8String(plain);
}

// A text may be in runs of several fonts, beside a phonetic guide that is no part of it.
class RichText {
 public:
  explicit RichText(Package& package) : package_(package) {}

  void Start(std::string_view name) { in_guide_ = in_guide_ || name == "rPh"; }

  void End(std::string_view name, const std::string& run) {
    in_guide_ = in_guide_ && name != "rPh";
    if (name != "t" || in_guide_) return;
    package_.Hold(run.size());
    text_ += Unescaped(run);
  }

  std::string Take() { return std::exchange(text_, {}); }

 private:
  Package& package_;
  std::string text_;
  bool in_guide_ = false;
};

class Workbook {
 public:
  Workbook(std::string_view bytes, Input& input) : name_(input.name()), package_(bytes, input) {
    std::string path = "xl/workbook.xml";
    for (const auto& [id, link] : package_.LinksOf("")) {
      if (link.kind == "officeDocument") path = link.path;
    }
    const auto links = package_.LinksOf(path);
    package_.Scan(path, [&](const Element& each) {
      if (each.name == "workbookPr") from_1904_ = from_1904_ || IsTrue(each["date1904"]);
      if (each.name == "calcPr") awaits_calculation_ = IsTrue(each["fullCalcOnLoad"]);
      if (each.name != "sheet") return;
      const auto link = links.find(each["id"]);
      if (link == links.end()) throw package_.Damaged();
      package_.Hold((3 * sizeof(Tab)) + (2 * each["name"].size()) + link->second.path.size());
      tabs_.push_back({Unescaped(each["name"]), link->second.path, link->second.kind == "worksheet",
                       each["state"].ends_with("idden")});
    });
    if (tabs_.empty())
      throw Failure(
          "{} is a zip archive, but not an .xlsx workbook; unpack it, or save it as .xlsx or CSV",
          name_);
    for (const auto& [id, link] : links) {
      if (link.kind == "sharedStrings") FindTexts(link.path);
      if (link.kind == "styles") FindLooks(link.path);
    }
  }

  Grid Choose(const std::string& wanted) {
    std::vector<std::string> names;
    for (const Tab& tab : tabs_) {
      if (tab.name == wanted) return Load(tab);
      names.push_back(tab.name);
    }
    if (!wanted.empty()) {
      const size_t number = WholeNumber(wanted).value_or(0);
      if (number >= 1 && number <= tabs_.size()) return Load(tabs_[number - 1]);
      throw Failure("{} has no sheet {}; {}", name_, Quoted(wanted), Alternatives(wanted, names));
    }
    Grid only(package_);
    for (const Tab& tab : tabs_) {
      if (tab.hidden || !tab.has_cells) continue;
      Grid grid = Load(tab);
      if (grid.empty()) continue;
      if (!only.empty())
        throw Failure("{} has several sheets, so pass --sheet; {}", name_, Alternatives("", names));
      only = std::move(grid);
    }
    return only;
  }

 private:
  struct Tab {
    std::string name;
    std::string path;
    bool has_cells;
    bool hidden;
  };

  // A cell as its sheet has it.
  struct Stored {
    std::string reference = {};
    std::string type = {};
    size_t style = 0;
    std::string value = {};
    bool has_formula = false;
  };

  void FindTexts(const std::string& path) {
    RichText text(package_);
    package_.Scan(
        path, [&](const Element& each) { text.Start(each.name); },
        [&](std::string_view name, const std::string& inside) {
          text.End(name, inside);
          if (name != "si") return;
          package_.Hold(2 * sizeof(std::string));
          texts_.push_back(text.Take());
        });
  }

  void FindLooks(const std::string& path) {
    std::map<size_t, Look> coded;
    bool of_cells = false;
    package_.Scan(
        path,
        [&](const Element& each) {
          const size_t id = WholeNumber(each["numFmtId"]).value_or(0);
          of_cells = of_cells || each.name == "cellXfs";
          if (each.name == "numFmt" && looks_.empty()) coded[id] = LookOfCode(each["formatCode"]);
          if (each.name == "xf" && of_cells)
            looks_.push_back(coded.contains(id) ? coded[id] : LookOfBuiltIn(id));
        },
        [&](std::string_view name, const std::string&) {
          of_cells = of_cells && name != "cellXfs";
        });
  }

  Failure NeverWorkedOut(const std::string& reference) const {
    return Failure(
        "{}, cell {}: its formula was never worked out; open the workbook in a spreadsheet and "
        "save it",
        name_, Quoted(reference));
  }

  std::string TextOf(const Stored& cell) const {
    const auto& [reference, type, style, value, has_formula] = cell;
    if (value.empty() && has_formula && type != "str") throw NeverWorkedOut(reference);
    if (value.empty()) return "";
    if (type == "s") {
      const size_t index = WholeNumber(value).value_or(SIZE_MAX);
      if (index >= texts_.size()) throw package_.Damaged();
      return texts_[index];
    }
    if (type == "b") return IsTrue(value) ? "TRUE" : "FALSE";
    if (type == "e") return SpellsMissing(value) ? value : "#N/A";
    const double number = type.empty() || type == "n" ? ParseNumber(value).value_or(NAN) : NAN;
    if (!std::isfinite(number)) return Unescaped(value);
    return Shown(number, style < looks_.size() ? looks_[style] : Look::kNumber, from_1904_);
  }

  Grid Load(const Tab& tab) {
    if (!tab.has_cells)
      throw Failure("{}: sheet {} is a chart, and has no cells", name_, Quoted(tab.name));
    Grid grid(package_);
    Address address;
    Stored cell;
    RichText own_text(package_);
    // A program that cannot work formulas out may store 0 for each. For each column with formulas,
    // this has the first, unless some result is not 0.
    std::map<uint32_t, std::optional<std::string>> all_zero;
    const auto start = [&](const Element& each) {
      own_text.Start(each.name);
      if (each.name == "c") {
        cell = {std::string(each["r"]), std::string(each["t"]), WholeNumber(each["s"]).value_or(0)};
        const uint32_t stated = Address::Of(cell.reference).column;
        address.column = stated > 0 ? stated : address.column + 1;
      } else if (each.name == "row") {
        address = {each["r"].empty() ? address.row + 1 : Address::Of(each["r"]).row, 0};
      } else if (each.name == "mergeCell") {
        const std::string_view range = each["ref"];
        const size_t colon = std::min(range.find(':'), range.size());
        grid.Merge(Address::Of(range.substr(0, colon)), Address::Of(range.substr(colon)));
      }
    };
    const auto end = [&](std::string_view name, const std::string& inside) {
      own_text.End(name, inside);
      if (name == "v") cell.value = inside;
      if (name == "f") cell.has_formula = true;
      if (name != "c") return;
      grid.Add(address, cell.type == "inlineStr" ? own_text.Take() : TextOf(cell));
      if (!cell.has_formula || !awaits_calculation_ || !address.is_valid()) return;
      auto& first = all_zero.try_emplace(address.column, cell.reference).first->second;
      if (cell.value != "0") first.reset();
    };
    if (!package_.Scan(tab.path, start, end)) throw package_.Damaged();
    for (const auto& [column, first] : all_zero) {
      if (first) throw NeverWorkedOut(*first);
    }
    return grid;
  }

  const std::string& name_;
  Package package_;
  std::vector<Tab> tabs_;
  std::vector<std::string> texts_;  // that cells share
  std::vector<Look> looks_;         // of each style
  bool from_1904_ = false;
  bool awaits_calculation_ = false;
};

}  // namespace

std::string SheetAsText(std::string_view bytes, const std::string& sheet, Input& input) {
  return Workbook(bytes, input).Choose(sheet).TakeText();
}

}  // namespace gpserve::files
