#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace gpserve {

// Returns `; did you mean "<name>"?` for the name that `wanted` is a likely misspelling of, or "".
std::string DidYouMean(std::string_view wanted, const std::vector<std::string_view>& names);

// The place in a table that an error is about.
struct Fault {
  std::string column;
  size_t row = 0;  // from 1, or 0 if the whole column is at fault
};

// INVALID_ARGUMENT: `column "x": <problem>`.
absl::Status ColumnError(std::string_view column, std::string_view problem);

// INVALID_ARGUMENT: `column "x", row 3: <problem>`. `index` counts from 0.
absl::Status CellError(std::string_view column, size_t index, std::string_view problem);

// RESOURCE_EXHAUSTED: `<count> <what> is over the limit of <limit>`. OK within the limit.
absl::Status CheckLimit(std::string_view what, size_t count, size_t limit);

struct Requirement {
  bool broken;
  const char* message;
};
// INVALID_ARGUMENT, with the message of the first that is broken.
absl::Status Enforce(std::initializer_list<Requirement> requirements);

// The place that ColumnError or CellError recorded.
std::optional<Fault> FaultOf(const absl::Status& status);

// The same error, which also says that leaving out these rows would mend it. They count from 0. If
// there are none, the fault lies in no row, although the message may name one.
absl::Status BlamingRows(const std::vector<size_t>& rows, absl::Status status);

// Those rows, or else the one that CellError recorded, or none.
std::vector<size_t> BlamedRows(const absl::Status& status);

// The same error, as if the table began after so many rows. One about an earlier row is left as it
// is.
absl::Status CountingRowsFrom(size_t first_row, const absl::Status& status);

// A user's text in double quotes, shortened, with control characters escaped.
std::string Quoted(std::string_view text);

}  // namespace gpserve

#define GPSERVE_RETURN_IF_ERROR(expression)                     \
  do {                                                          \
    if (::absl::Status failure = (expression); !failure.ok()) { \
      return failure;                                           \
    }                                                           \
  } while (false)

#define GPSERVE_JOIN_TOKENS(a, b) a##b
#define GPSERVE_JOIN(a, b) GPSERVE_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `declaration` cannot be parenthesised.
#define GPSERVE_ASSIGN_OR_RETURN(declaration, expression)          \
  auto GPSERVE_JOIN(status_or_, __LINE__) = (expression);          \
  if (!GPSERVE_JOIN(status_or_, __LINE__).ok()) {                  \
    return std::move(GPSERVE_JOIN(status_or_, __LINE__)).status(); \
  }                                                                \
  declaration = *std::move(GPSERVE_JOIN(status_or_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
