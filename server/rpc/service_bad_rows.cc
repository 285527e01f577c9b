#include "server/rpc/service_bad_rows.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include "server/base/failure.h"

namespace gpserve::server {
namespace {

// Some errors blame only one row, so each attempt may get rid of just one.
constexpr size_t kFewestAttempts = 20;
constexpr size_t kCellsInAllAttempts = 500'000'000;
constexpr size_t kBytesOfAReason = 1000;

// The rows of a table that no error has blamed yet.
class Survivors {
 public:
  Survivors(const Table& table, uint64_t first_row)
      : table_(table), first_row_(first_row), rows_(table.rows()) {
    std::iota(rows_.begin(), rows_.end(), 0);
  }

  const std::vector<size_t>& rows() const { return rows_; }

  absl::Status Use(TableUser use) const {
    absl::Status status = use(table_.WithRows(rows_), first_row_);
    const size_t place = FaultOf(status).value_or(Fault{}).row - first_row_ - 1;
    if (place >= rows_.size() || !BlamedRows(status).empty()) return status;
    // It ends the call, so its row must be counted as the client counts.
    const std::string column = FaultOf(status)->column;
    const size_t heading = CellError(column, first_row_ + place, "").message().size();
    return BlamingRows({}, CellError(column, first_row_ + rows_[place],
                                     std::string(status.message().substr(heading))));
  }

  // Takes out the rows that an error blames, and returns them. If there are none, the error stands.
  std::vector<size_t> Remove(const absl::Status& error) {
    const size_t cells = 1 + (table_.rows() * table_.columns().size());
    if (++attempts_ > std::max(kFewestAttempts, kCellsInAllAttempts / cells)) return {};
    std::vector<size_t> removed;
    for (const size_t blamed : BlamedRows(error)) {
      if (const size_t place = blamed - first_row_; place < rows_.size() && rows_[place] != kGone)
        removed.push_back(std::exchange(rows_[place], kGone));
    }
    std::erase(rows_, kGone);
    return removed;
  }

  // Takes out the rows that were bad already in their file.
  absl::Status RemoveKnown(const BadRowList& known) {
    std::vector<size_t> listed;
    for (const v1::BadRow& bad : known) {
      if (bad.row() == 0 || bad.row() > table_.rows())
        return absl::InvalidArgumentError("the table's bad_rows must be among its rows, from 1");
      listed.push_back(first_row_ + bad.row() - 1);
    }
    Remove(BlamingRows(listed, absl::InvalidArgumentError("")));
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kGone = SIZE_MAX;

  const Table& table_;
  uint64_t first_row_;
  std::vector<size_t> rows_;
  size_t attempts_ = 0;
};

}  // namespace

absl::StatusOr<Table> FlagBadRows(const Table& table, uint64_t first_row, const BadRowList& known,
                                  Call& call, TableUser ask, BadRowList& flagged) {
  GPSERVE_RETURN_IF_ERROR(call.memory().Grow(call.memory().held()));  // for a copy of the rows
  Survivors good(table, first_row);
  GPSERVE_RETURN_IF_ERROR(good.RemoveKnown(known));
  std::map<size_t, std::string> reasons;
  for (const v1::BadRow& bad : known) reasons[bad.row() - 1] = bad.reason();
  for (absl::Status error; !(error = good.Use(ask)).ok();) {
    const std::vector<size_t> removed = good.Remove(error);
    if (removed.empty()) return error;
    GPSERVE_RETURN_IF_ERROR(call.memory().Grow(kBytesOfAReason * removed.size()));
    for (const size_t row : removed) {
      if (call.Abandoned()) return absl::CancelledError();
      const absl::Status alone = ask(table.WithRows({row}), first_row + row);
      reasons[row] = alone.ok() ? "a cell is not written like the others of its column"
                                : std::string(alone.message());
    }
  }
  for (auto& [row, reason] : reasons) {
    v1::BadRow& bad = *flagged.Add();
    bad.set_row(row + 1);
    bad.set_reason(std::move(reason));
  }
  return table.WithRows(good.rows());
}

absl::StatusOr<size_t> SkipBadRows(const Table& table, const BadRowList& known, TableUser fit) {
  Survivors good(table, 0);
  GPSERVE_RETURN_IF_ERROR(good.RemoveKnown(known));
  absl::Status first;
  if (!known.empty()) first = absl::InvalidArgumentError(known[0].reason());
  while (2 * good.rows().size() >= table.rows()) {
    absl::Status error = good.Use(fit);
    if (error.ok()) return table.rows() - good.rows().size();
    if (BlamedRows(error).empty()) return error;
    first.Update(error);
    if (good.Remove(error).empty()) break;
  }
  return About("too many rows are bad to skip them", first);
}

}  // namespace gpserve::server
