#pragma once

#include <string>
#include <string_view>

namespace gpserve::client {

// The most bytes of a workbook, of any part of it once unpacked, and of its sheet as text.
inline constexpr size_t kLargestWorkbook = 1 << 30;

// One sheet of an .xlsx file, with a line for each row and tabs between its cells. Dates and times
// are in ISO 8601, and percentages have their sign. `sheet` may be empty if only one is visible and
// has cells.
std::string SheetAsText(std::string_view bytes, const std::string& sheet, const std::string& name);

}  // namespace gpserve::client
