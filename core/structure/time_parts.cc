#include "core/structure/time_parts.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace gpserve {
namespace {

// The groups that have rows, and those rows.
std::pair<std::vector<double>, std::vector<std::vector<Index>>> RowsOfGroups(
    const TrainingSet& set) {
  std::vector<std::vector<Index>> rows(static_cast<size_t>(set.structure.groups));
  for (Index i = 0; i < set.rows(); ++i) {
    if (!std::isnan(set.structure.OfRow(i).time))
      rows[static_cast<size_t>(set.structure.OfRow(i).group)].push_back(i);
  }
  std::vector<double> groups;
  for (size_t group = 0; group < rows.size(); ++group) {
    if (!rows[group].empty()) groups.push_back(static_cast<double>(group));
  }
  std::erase_if(rows, [](const std::vector<Index>& own) { return own.empty(); });

  return {std::move(groups), std::move(rows)};
}

}  // namespace

bool MayHaveGroupSeries(const TrainingSet& set, const StructureRecipe& recipe) {
  const Index groups = set.structure.groups;
  return groups > 1 && groups <= recipe.most_group_series &&
         set.rows() >= recipe.rows_for_each_series * groups;
}

TimeParts FitTimeParts(const TrainingSet& set, Readings readings, SeriesPrior prior, bool averaged,
                       FitContext context) {
  constexpr double kEvidence = 5;  // in nats
  std::vector<Index> all(static_cast<size_t>(set.rows()));
  std::iota(all.begin(), all.end(), 0);
  FittedSeries shared = FitSeries(readings, {all}, prior, averaged, context.job);
  TimeParts parts{std::move(shared.series.front()),
                  std::nullopt,
                  {std::move(shared.held_out), std::move(shared.held_out_variance)},
                  shared.log_evidence};

  if (!MayHaveGroupSeries(set, context.recipe.structure)) return parts;
  const auto [groups, rows] = RowsOfGroups(set);
  if (groups.empty()) return parts;
  readings.values -= parts.held_out.mean;
  prior.centred = true;
  // Each series stores the covariance of its harmonics.
  if (groups.size() > 100) prior.most_harmonics = 3;
  FittedSeries own = FitSeries(readings, rows, prior, /*averaged=*/false, context.job);
  if (own.gain < kEvidence) return parts;
  parts.of_groups = {groups, std::move(own.series), own.held_out.cwiseAbs2().mean() + 1e-30};
  parts.held_out.mean += own.held_out;
  parts.held_out.variance += own.held_out_variance;
  parts.log_evidence = own.log_evidence;
  return parts;
}

Vector ShiftsIn(const TrainingSet& set, const Vector& residuals, double sd) {
  constexpr Index kEachSide = 2;
  constexpr double kFar = 2.5;
  std::vector<std::tuple<Index, double, Index>> order;
  for (Index i = 0; const RowContext& row_context : set.structure.row_contexts) {
    if (!std::isnan(row_context.time)) order.emplace_back(row_context.group, row_context.time, i);
    ++i;
  }
  std::ranges::sort(order);
  Vector shifts = Vector::Zero(set.rows());
  for (Index k = 0; k < std::ssize(order); ++k) {
    std::vector<double> near;
    for (Index j = std::max<Index>(k - kEachSide, 0);
         j < std::min(k + kEachSide + 1, std::ssize(order)); ++j)
      near.push_back(residuals[std::get<2>(order[static_cast<size_t>(j)])]);
    std::ranges::sort(near);
    const double median = near[near.size() / 2];
    if (std::abs(median) > kFar * sd) shifts[std::get<2>(order[static_cast<size_t>(k)])] = median;
  }
  return shifts;
}

}  // namespace gpserve
