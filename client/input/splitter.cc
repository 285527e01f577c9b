#include "client/input/splitter.h"

#include <utility>

#include "absl/strings/ascii.h"

namespace gpserve::client {

Splitter::Splitter(char separator) {
  // Without CSV_STRICT, one stray quote would merge rows in silence.
  csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
  csv_set_delim(&parser_, separator);
  csv_set_blk_size(&parser_, 64 << 10);
}

Splitter::Outcome Splitter::Split(std::string_view line, Cells& cells) {
  cells_ = &cells;
  complete_ = false;
  for (const std::string_view bytes : {line, std::string_view("\n")}) {
    if (csv_parse(&parser_, bytes.data(), bytes.size(), OnCell, OnEnd, this) != bytes.size()) {
      return Outcome::kStrayQuote;
    }
  }
  if (!complete_) return Outcome::kInsideQuotes;
  cells.resize(std::exchange(filled_, 0));
  return Outcome::kComplete;
}

void Splitter::OnCell(void* bytes, size_t size, void* self) {
  auto& splitter = *static_cast<Splitter*>(self);
  if (splitter.filled_ == splitter.cells_->size()) splitter.cells_->emplace_back();
  const auto cell = absl::StripAsciiWhitespace({static_cast<const char*>(bytes), size});
  (*splitter.cells_)[splitter.filled_++].assign(cell.data(), cell.size());
}

void Splitter::OnEnd(int /*terminator*/, void* self) {
  static_cast<Splitter*>(self)->complete_ = true;
}

}  // namespace gpserve::client
