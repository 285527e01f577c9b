#include "core/train/time_axis.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/data/errors.h"
#include "core/time/cycles.h"
#include "core/train/additive.h"

namespace gpserve {
namespace {

constexpr double kEvidenceOfASeries = 3;  // in nats
constexpr size_t kMostClocks = 4;
constexpr size_t kMostSearched = 32;  // plain columns

struct Candidate {
  std::string name;
  Clock clock;
  Vector times = {};  // of the set's rows
  Rhythm rhythm = {};
};

// The columns that may be times come first.
std::vector<Candidate> CandidatesOf(const Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  std::vector<Candidate> clocks;
  std::vector<Candidate> plain;
  for (const ColumnSummary& column : prepared.summary.columns) {
    const bool trending = std::ranges::count(prepared.trending, column.name) > 0;
    if (column.kind != ColumnKind::kNumeric && !trending) continue;
    const bool is_date = std::ranges::count(options.dates, column.name) > 0;
    const Candidate candidate{column.name,
                              {is_date, is_date || trending || column.name == options.time,
                               options.PeriodsOf(column.name)}};
    if (column.name == options.time) {
      clocks.insert(clocks.begin(), candidate);
    } else if (prepared.method_is_open) {
      (candidate.clock.is_time ? clocks : plain).push_back(candidate);
    }
  }
  clocks.resize(std::min(clocks.size(), kMostClocks));
  if (plain.size() <= kMostSearched) clocks.insert(clocks.end(), plain.begin(), plain.end());
  return clocks;
}

// The features that only tell the time over again, as a row number or the year does.
std::vector<Index> EchoesOf(const Vector& times, const TrainingSet& set) {
  std::vector<Index> order;
  for (Index i = 0; i < std::min<Index>(set.rows(), 2000); ++i) {
    if (!std::isnan(times[i])) order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](Index i) { return times[i]; });
  std::vector<Index> echoes;
  for (Index j = 0; j < set.dimensions(); ++j) {
    int rises = 0;
    int falls = 0;
    for (size_t k = 1; k < order.size(); ++k) {
      if (times[order[k]] == times[order[k - 1]]) continue;
      rises += set.x(order[k], j) > set.x(order[k - 1], j) ? 1 : 0;
      falls += set.x(order[k], j) < set.x(order[k - 1], j) ? 1 : 0;
    }
    // A single step is a change of rule, which may be asked about either way.
    if (falls == 0 && rises > 1) echoes.push_back(j);
  }
  return echoes;
}

// What screening's polynomials of these features leave of the target.
Matrix Unexplained(const TrainingSet& set, const std::vector<Index>& features, Index classes) {
  const TrainingSet seen = set.WithFeatures(features);
  const Matrix responses =
      ResponsesOf(set, classes).leftCols(classes > 2 ? std::min<Index>(classes, 8) : 1);
  return Residuals(seen, responses, Screen(seen, responses).features);
}

// Units that differ in level would hide what they do together.
void CentreUnits(const TrainingSet& set, Matrix& values) {
  Matrix sums = Matrix::Zero(set.structure.units, values.cols());
  Vector sizes = Vector::Zero(set.structure.units);
  for (Index i = 0; i < values.rows(); ++i)
    sums.row(set.structure.OfRow(i).unit) += values.row(i), ++sizes[set.structure.OfRow(i).unit];
  for (Index i = 0; i < values.rows(); ++i)
    values.row(i) -=
        sums.row(set.structure.OfRow(i).unit) / (sizes[set.structure.OfRow(i).unit] + 1);
}

Readings ReadingsOf(const TrainingSet& set, const Vector& times, const Matrix& values) {
  return {times.head(values.rows()), values, Vector::Ones(values.rows()),
          set.weights.head(values.rows())};
}

void AssignTimeRoles(const Candidate& axis, Prepared& prepared) {
  TrainingSet& set = prepared.set;
  std::vector<Role>& roles = set.structure.roles;
  roles.resize(static_cast<size_t>(set.dimensions()), Role::kPlain);
  for (const Index j : EchoesOf(axis.times, set)) roles[static_cast<size_t>(j)] = Role::kTrend;
  // The column's first encoding is its trend.
  std::optional<size_t> trend;
  for (size_t j = 0; j < roles.size(); ++j) {
    if (prepared.NameOfFeature(static_cast<Index>(j)) != axis.name) continue;
    trend = trend.value_or(set.column_of_feature[j]);
    roles[j] = set.column_of_feature[j] == trend ? Role::kTrend : Role::kCycle;
  }
}

}  // namespace

absl::Status FindTimeAxis(const Table& table, Job& job, Prepared& prepared) {
  const TrainingSet& set = prepared.set;
  const std::string& stated = prepared.summary.options.time;
  if (!stated.empty() && prepared.SummaryOf(stated).minimum == prepared.SummaryOf(stated).maximum)
    return ColumnError(stated, "every row has the same time; send rows of several times");
  std::vector<Candidate> candidates = CandidatesOf(prepared);
  if (candidates.empty()) return absl::OkStatus();

  // Among many plain columns, each gets only a glance.
  const TrainingSet first = set.FirstRows(candidates.size() > 3 ? 1000 : 10'000);
  const Matrix glanced =
      Unexplained(first, first.FeaturesExcept({Role::kUnitEffect}), prepared.classes());
  const Candidate* axis = nullptr;
  for (Candidate& candidate : candidates) {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(**table.Find(candidate.name)));
    const ColumnSummary& column = prepared.SummaryOf(candidate.name);
    const auto times_of = [&](Index rows) {
      return Vector::NullaryExpr(
                 rows,
                 [&](Index i) {
                   return numbers.values()[prepared.rows.index[static_cast<size_t>(i)]];
                 })
          .eval();
    };
    Matrix values = glanced;
    candidate.times = times_of(candidate.clock.is_time ? set.rows() : first.rows());
    // A marker, such as a date that stands for "never", lies on no axis.
    if (candidate.name != stated &&
        (candidate.times.array() < column.minimum || candidate.times.array() > column.maximum)
            .any())
      continue;
    if (candidate.clock.is_time) {
      const TrainingSet rows = set.FirstRows(100'000);
      std::vector<Index> others = rows.FeaturesExcept({Role::kUnitEffect});
      const std::vector<Index> echoes = EchoesOf(candidate.times, rows);
      std::erase_if(others, [&](Index j) {
        return prepared.NameOfFeature(j) == candidate.name || std::ranges::count(echoes, j) > 0;
      });
      values = Unexplained(rows, others, prepared.classes());
    }
    if (prepared.occasions.units) CentreUnits(set, values);
    candidate.rhythm = FindRhythm(ReadingsOf(set, candidate.times, values), candidate.clock, job);
    if (axis != nullptr && axis->name == stated) continue;
    if (candidate.name == stated ||
        candidate.rhythm.evidence >
            (axis != nullptr ? axis->rhythm.evidence : kEvidenceOfASeries)) {
      // A cycle in a measurement never takes the place of a time.
      if (axis != nullptr && axis->clock.is_time && !candidate.clock.is_time) continue;
      candidate.times = times_of(set.rows());
      axis = &candidate;
    }
  }

  for (const auto& [name, clock, times, rhythm] : candidates) {
    for (size_t k = clock.periods.size(); k < rhythm.periods.size(); ++k)
      GPSERVE_RETURN_IF_ERROR(AddCycle(table, {name, rhythm.periods[k]}, job, prepared));
  }
  if (axis == nullptr) return absl::OkStatus();
  prepared.occasions.time = axis->name;
  prepared.occasions.first_time = axis->times.minCoeff<Eigen::PropagateNumbers>();
  prepared.occasions.last_time = axis->times.maxCoeff<Eigen::PropagateNumbers>();
  prepared.set.structure.timed = true;
  prepared.set.structure.periods = axis->rhythm.periods;
  AssignTimeRoles(*axis, prepared);
  return absl::OkStatus();
}

}  // namespace gpserve
