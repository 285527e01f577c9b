#include "core/data/nearest_name.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

// Enough to tell names apart, and it keeps the comparison of very long ones quick.
constexpr size_t kComparedLength = 64;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::string DidYouMean(std::string_view wanted, const std::vector<std::string_view>& names) {
  wanted = wanted.substr(0, kComparedLength);
  size_t bar = std::min(wanted.size(), 3 + (wanted.size() / 4));
  std::string hint;
  for (const std::string_view name : names) {
    if (const size_t distance = EditDistance(wanted, name.substr(0, kComparedLength));
        distance < bar) {
      bar = distance;
      hint = "; did you mean " + Quoted(name) + "?";
    }
  }
  return hint;
}

}  // namespace gpserve
