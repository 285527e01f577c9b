#include "core/fit/joint_table.h"

#include <algorithm>
#include <utility>

#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/joint/chain.h"

namespace gpserve {
namespace {

void Respell(const Table& table, std::vector<std::string>& names) {
  for (std::string& name : names) {
    const std::ptrdiff_t place = MatchNames({name}, table.columns()).front();
    if (place >= 0) name = table.columns()[static_cast<size_t>(place)].name;
  }
}

absl::Status CheckTargets(const Table& table, const std::vector<std::string>& targets,
                          const FitOptions& options) {
  GPSERVE_RETURN_IF_ERROR(CheckLimit("targets", targets.size(), limits::kTargets));
  for (const std::string& target : targets) {
    GPSERVE_RETURN_IF_ERROR(table.Find(target).status());
    if (std::ranges::count(targets, target) > 1)
      return ColumnError(target, "it is a target twice; name it once");
    if (const std::string taken = ChainLink{target, nullptr}.residual(); table.Find(taken).ok())
      return ColumnError(taken,
                         "a model of several targets uses this name itself; rename the column");
  }
  return Enforce({
      {!options.censored.empty(), "censored is only for one target; fit a model of each"},
      {!options.monotone.empty(), "monotone is only for one target; fit a model of each"},
  });
}

FitOptions OptionsOf(const std::string& target, const std::vector<std::string>& targets,
                     FitOptions options) {
  if (std::ranges::count(options.categorical, target) > 0) options.task = Task::kClassify;
  for (const std::string& each : targets) {
    std::erase(options.categorical, each);
    if (each != target) options.ignore.push_back(each);
  }
  return options;
}

// Takes what `other` made of its target.
void Merge(Interpretation other, Interpretation& read) {
  // A last row may have looked like one of sums to only some targets.
  const auto rows = Iota<size_t>(std::min(read.table.rows(), other.table.rows()));
  if (rows.size() < read.table.rows()) {
    read.table = read.table.WithRows(rows);
    read.warnings = other.warnings;
  }
  read.table =
      WithColumns(std::move(read.table), {(*other.table.Find(other.target))->WithRows(rows)});
  read.reading.names.push_back(other.target);
  read.reading.styles.push_back(other.reading.Only({other.target}).styles.front());
  if (other.notes.contains(other.target)) read.notes[other.target] = other.notes[other.target];
}

}  // namespace

absl::StatusOr<JointTable> JointTable::Of(const Table& table, std::vector<std::string> targets,
                                          FitOptions options, const Reading* earlier, Job& job) {
  Respell(table, targets);
  Respell(table, options.categorical);
  GPSERVE_RETURN_IF_ERROR(CheckTargets(table, targets, options));
  JointTable joint{{}, targets, {}};
  for (const std::string& target : targets) {
    FitOptions own = OptionsOf(target, targets, options);
    GPSERVE_ASSIGN_OR_RETURN(Interpretation read,
                             earlier != nullptr
                                 ? Interpretation::Again(table, target, own, *earlier, job)
                                 : Interpretation::Of(table, target, own, job));
    own = read.options;
    // Bounds are for the numbers among the targets.
    if (own.task == Task::kClassify || (*read.table.Find(target))->is_text())
      own.lower_bound = own.upper_bound = std::nullopt;
    joint.options.push_back(std::move(own));
    if (target == targets.front()) {
      joint.read = std::move(read);
    } else {
      Merge(std::move(read), joint.read);
    }
  }
  return joint;
}

}  // namespace gpserve
