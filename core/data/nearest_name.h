#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpserve {

// Returns `; did you mean "<name>"?` for the name that `wanted` is a likely misspelling of, or "".
std::string DidYouMean(std::string_view wanted, const std::vector<std::string_view>& names);

}  // namespace gpserve
