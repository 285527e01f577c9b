// Whether a small regression's predictors are warped.

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/fit/tasks.h"

namespace gpserve {
namespace {

constexpr Index kMostRowsOfADesign = 200;
constexpr double kEvidenceOfAWarp = 3;  // in nats, over all the held-out rows

bool MayBeADesign(const Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  return options.task == Task::kRegress && options.inputs == Inputs::kStandard &&
         prepared.set.rows() <= kMostRowsOfADesign;
}

}  // namespace

// Runs that crowd round an optimum look like a column with a heavy tail, or one of many decades.
// Its warp would shrink the rest of the range, which then seems explored, and a search would stall.
absl::StatusOr<Prepared> PrepareBest(const Table& table, std::string_view target,
                                     const FitOptions& options, size_t memory_bytes, Job& job) {
  const auto prepare = [&](Warps warps) {
    return Prepare(table, target, options, memory_bytes, job, warps);
  };
  GPSERVE_ASSIGN_OR_RETURN(Prepared warped, prepare(Warps::kAsNeeded));
  if (!MayBeADesign(warped)) return warped;
  GPSERVE_ASSIGN_OR_RETURN(Prepared straight, prepare(Warps::kNone));
  const FloatMatrix& x = warped.set.x;
  if (x.rows() != straight.set.x.rows() || x.cols() != straight.set.x.cols() || x == straight.set.x)
    return warped;

  const auto rows = static_cast<double>(warped.set.rows());
  const auto loss_of = [&](Prepared& trial, double share) {
    return Guarded([&]() -> absl::StatusOr<double> {
      const Job::Stage stage(job, "fitting", share);
      FitPrepared(trial, options, job);
      return rows * trial.summary.held_out_loss;
    });
  };
  GPSERVE_ASSIGN_OR_RETURN(const double with_warps, loss_of(warped, 1.0 / 3));
  const absl::StatusOr<double> without = loss_of(straight, 1.0 / 2);
  if (absl::IsCancelled(without.status())) return without.status();
  return prepare(without.ok() && *without < with_warps + kEvidenceOfAWarp ? Warps::kNone
                                                                          : Warps::kAsNeeded);
}

}  // namespace gpserve
