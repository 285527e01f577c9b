#include "files/splitter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"

namespace gpserve::files {

namespace {

bool StartsAQuote(std::string_view line, char separator) {
  for (size_t quote = line.find('"'); quote != std::string_view::npos;
       quote = line.find('"', quote + 1)) {
    const size_t before = line.substr(0, quote).find_last_not_of(separator == '\t' ? " " : " \t");
    if (before == std::string_view::npos || line[before] == separator) return true;
  }
  return false;
}

}  // namespace

Splitter::Splitter(char separator) : separator_(separator) {
  // Without CSV_STRICT, one stray quote would merge rows in silence.
  csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
  csv_set_delim(&parser_, separator);
  csv_set_blk_size(&parser_, 64 << 10);
}

Splitter::Outcome Splitter::Split(std::string_view line, Cells& cells) {
  cells_ = &cells;
  // Where no cell starts with a quote, any quote is text, as in 5".
  if (complete_ && !StartsAQuote(line, separator_)) {
    for (size_t first = 0; !line.empty() && first <= line.size();) {
      const size_t end = std::min(line.find(separator_, first), line.size());
      Put(line.substr(first, end - first));
      first = end + 1;
    }
    return Complete();
  }
  complete_ = false;
  for (const std::string_view bytes : {line, std::string_view("\n")}) {
    if (csv_parse(&parser_, bytes.data(), bytes.size(), OnCell, OnEnd, this) != bytes.size()) {
      return Outcome::kStrayQuote;
    }
  }
  return complete_ ? Complete() : Outcome::kInsideQuotes;
}

Splitter::Outcome Splitter::Complete() {
  cells_->resize(std::exchange(filled_, 0));
  return cells_->size() > kMostCells ? Outcome::kTooWide : Outcome::kComplete;
}

void Splitter::OnCell(void* bytes, size_t size, void* self) {
  static_cast<Splitter*>(self)->Put({static_cast<const char*>(bytes), size});
}

void Splitter::Put(std::string_view text) {
  if (filled_ > kMostCells) return;
  if (filled_ == cells_->size()) cells_->emplace_back();
  const auto cell = absl::StripAsciiWhitespace({text.data(), text.size()});
  (*cells_)[filled_++].assign(cell.data(), cell.size());
}

void Splitter::OnEnd(int /*terminator*/, void* self) {
  static_cast<Splitter*>(self)->complete_ = true;
}

}  // namespace gpserve::files
