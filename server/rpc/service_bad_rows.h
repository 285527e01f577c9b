#pragma once

#include <utility>

#include "absl/functional/function_ref.h"
#include "core/data/errors.h"
#include "core/data/table.h"
#include "gpserve/v1/gpserve.pb.h"
#include "server/rpc/call.h"

// Going on without the rows that an error blames.
namespace gpserve::server {

using BadRowList = google::protobuf::RepeatedPtrField<v1::BadRow>;
using TableUser = absl::FunctionRef<absl::Status(Table rows, uint64_t first_row)>;

// Asks until the rows that are left get an answer, and returns those. Lists the others, with
// `known`, by what is wrong with each alone. The last call of `ask` is the one that counts.
absl::StatusOr<Table> FlagBadRows(const Table& table, uint64_t first_row, const BadRowList& known,
                                  Call& call, TableUser ask, BadRowList& flagged);

// The same for a fit, unless most rows are bad. Returns how many were.
absl::StatusOr<size_t> SkipBadRows(const Table& table, const BadRowList& known, TableUser fit);

// Returns ask(rows, first_row), for those of the rows that the request wants answered. Leaves only
// those in `rows`.
template <typename Request, typename Reply, typename Ask>
auto AskGoodRows(Call& call, const Request& request, Table& rows, Reply& reply, const Ask& ask)
    -> decltype(ask(rows, 0)) {
  if (request.bad_rows() == v1::BAD_ROWS_SKIP)
    return absl::InvalidArgumentError("a question can flag bad rows; only a fit skips them");
  if (request.bad_rows() != v1::BAD_ROWS_FLAG || rows.columns().empty())
    return ask(rows, request.first_row());
  decltype(ask(rows, 0)) answer;
  const auto keep = [&](const Table& some, uint64_t first_row) {
    return (answer = ask(some, first_row)).status();
  };
  GPSERVE_ASSIGN_OR_RETURN(rows, FlagBadRows(rows, request.first_row(), request.table().bad_rows(),
                                             call, keep, *reply.mutable_bad_rows()));
  return answer;
}

// A fit that skips bad rows works on a copy of the table that the call holds.
inline absl::Status ReserveToSkip(const v1::FitOptions& options, Call& call) {
  return call.memory().Grow(options.bad_rows() == v1::BAD_ROWS_SKIP ? call.memory().held() : 0);
}

// Returns fit(rows), without the bad ones if the options skip them, and then counts those.
template <typename Fit>
auto FitGoodRows(const v1::FitOptions& options, Table rows, const BadRowList& known,
                 size_t& skipped, const Fit& fit) -> decltype(fit(Table())) {
  if (options.bad_rows() == v1::BAD_ROWS_FLAG)
    return absl::InvalidArgumentError("a fit can skip bad rows; only a question flags them");
  if (options.bad_rows() != v1::BAD_ROWS_SKIP) return fit(std::move(rows));
  decltype(fit(Table())) fitted;
  const auto keep = [&](Table some, uint64_t) { return (fitted = fit(std::move(some))).status(); };
  GPSERVE_ASSIGN_OR_RETURN(skipped, SkipBadRows(rows, known, keep));
  return fitted;
}

}  // namespace gpserve::server
