#pragma once

#include <csv.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpserve::files {

using Cells = std::vector<std::string>;

// Splits lines into cells, with libcsv. Cells lose their quotes and the spaces around them.
class Splitter {
 public:
  enum class Outcome : uint8_t { kComplete, kInsideQuotes, kStrayQuote, kTooWide };
  static constexpr size_t kMostCells = 100'000;

  explicit Splitter(char separator);
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  // Overwrites `cells`, reusing their memory. After kInsideQuotes, call again with the next line
  // and the same cells.
  Outcome Split(std::string_view line, Cells& cells);

 private:
  void Put(std::string_view text);
  Outcome Complete();
  static void OnCell(void* bytes, size_t size, void* self);
  static void OnEnd(int terminator, void* self);

  char separator_;
  csv_parser parser_ = {};
  Cells* cells_ = nullptr;
  size_t filled_ = 0;
  bool complete_ = true;
};

}  // namespace gpserve::files
