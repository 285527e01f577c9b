#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <span>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/prepare/failures.h"

namespace gpserve {
namespace {

// Surprises are in nats below the median score. These are those of 6 and of 2.8 standard
// deviations.
constexpr double kImpossible = 18;
constexpr double kOrdinary = 4;
constexpr int kMostRounds = 4;
constexpr double kMostShare = 0.15;
constexpr size_t kMostAccidents = 200;
constexpr double kLeastHarm = 0.1;  // in nats for each row
constexpr Index kNearestRows = 3;

double Median(Vector values) {
  std::ranges::nth_element(SpanOf(values), SpanOf(values).begin() + (values.size() / 2));
  return values[values.size() / 2];
}

std::vector<Index> RowsWhere(const Eigen::ArrayX<bool>& chosen) {
  std::vector<Index> rows;
  std::ranges::copy_if(std::views::iota(Index{0}, chosen.size()), std::back_inserter(rows),
                       [&](Index i) { return chosen[i]; });
  return rows;
}

// A peak has flanks, and a function may well shoot up at the edge of the data.
bool LiesAmidOrdinaryRows(const TrainingSet& set, const Vector& surprises, Index row) {
  const auto own = set.x.row(row).array();
  const auto is_lone_extreme = [&](Index j) {
    return std::min((set.x.col(j).array() <= own[j]).count(),
                    (set.x.col(j).array() >= own[j]).count()) == 1;
  };
  if (set.dimensions() <= 3 &&
      std::ranges::any_of(std::views::iota(Index{0}, set.dimensions()), is_lone_extreme))
    return false;
  Eigen::VectorXf distances = (set.x.rowwise() - set.x.row(row)).rowwise().squaredNorm();
  distances[row] = INFINITY;
  for (Index k = 0, nearest = 0; k < kNearestRows; ++k) {
    distances.minCoeff(&nearest);
    distances[nearest] = INFINITY;
    if (surprises[nearest] > kOrdinary) return false;
  }
  return true;
}

}  // namespace

bool LeaveOutAccidents(const Vector& scores, FitAndScoreBoth fit, Prepared& prepared) {
  TrainingSet& set = prepared.set;
  const auto rows = static_cast<double>(scores.size());
  const double unlikely = std::log(rows) + 1;  // for the worst of so many normal errors
  Vector surprises = Vector::Zero(set.rows());
  surprises.head(scores.size()) = Median(scores) - scores.array();
  if ((surprises.array() > unlikely).select(surprises, 0).sum() < kLeastHarm * rows) return false;

  // A gross error hides lesser ones, so they are set aside in rounds.
  Eigen::ArrayX<bool> aside = Eigen::ArrayX<bool>::Constant(set.rows(), false);
  for (int round = 0;
       round < kMostRounds && (!aside && surprises.array() > unlikely + (round > 0 ? 2 : 0)).any();
       ++round) {
    aside = aside || surprises.array() > unlikely;
    const std::vector<Index> rest = RowsWhere(!aside);
    const std::vector<Index> suspects = RowsWhere(aside);
    const TrainingSet sound = set.WithRows(rest);
    if (static_cast<double>(suspects.size()) > kMostShare * rows ||
        sound.targets.minCoeff() == sound.targets.maxCoeff())
      return false;
    const auto [of_rest, of_suspects] = fit(sound, set.WithRows(suspects));
    const double usual = Median(of_rest);
    for (size_t k = 0; const double score : of_rest) surprises[rest[k++]] = usual - score;
    for (size_t k = 0; const double score : of_suspects) surprises[suspects[k++]] = usual - score;
  }

  // Errors of every size in between are a heavy tail, or a rough function.
  const Eigen::ArrayX<bool> impossible = aside && surprises.array() > kImpossible;
  const std::vector<Index> accidents = RowsWhere(impossible);
  if (accidents.empty() || accidents.size() > kMostAccidents ||
      (!impossible && surprises.array() > unlikely + 3).any())
    return false;
  if (!std::ranges::all_of(accidents,
                           [&](Index row) { return LiesAmidOrdinaryRows(set, surprises, row); }))
    return false;

  prepared.summary.warnings.push_back(absl::StrFormat(
      "lone targets, such as %.6g, lie over six standard deviations from what the other rows say, "
      "and are taken as accidents: %d left out; repeat such a trial if it may be real",
      set.targets[accidents.front()], accidents.size()));
  set = set.WithRows(RowsWhere(!impossible));
  return true;
}

}  // namespace gpserve
