#pragma once

#include <string>
#include <string_view>

#include "files/input.h"

namespace gpserve::files {

// One sheet of an .xlsx file, with a line for each row and tabs between its cells. `sheet` may be
// empty if only one is visible and has cells.
std::string SheetAsText(std::string_view bytes, const std::string& sheet, Input& input);

}  // namespace gpserve::files
