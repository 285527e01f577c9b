#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "client/input/row_reader.h"

namespace gpserve::client {

// Makes sure that a point or a comma in a file's numbers is its decimal mark, and so that 1,234 is
// never read as one and a bit where a thousand was meant.
class DecimalMark {
 public:
  // `comma` is the user's word that commas are decimal.
  DecimalMark(const RowReader& reader, bool comma);

  // Notes a cell that ParseNumber accepted. A second kind of mark is a Failure.
  void See(std::string_view number, size_t line);

  // A Failure if every comma so far could be grouping thousands.
  void CheckCertain() const;

 private:
  struct Sighting {
    std::string number;
    size_t line;
  };

  const RowReader& reader_;
  std::optional<Sighting> point_;
  std::optional<Sighting> comma_;
  bool comma_is_certain_;
};

}  // namespace gpserve::client
