#include "core/prepare/time_axis.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "core/data/errors.h"
#include "core/prepare/screening.h"
#include "core/reading/parsing.h"
#include "core/time/calendar.h"
#include "core/time/cycles.h"

namespace gpserve {
namespace {

constexpr double kEvidenceOfASeries = 3;  // in nats
constexpr size_t kMostClocks = 4;
constexpr size_t kMostSearched = 32;  // plain columns

struct Candidate {
  std::string name;
  Clock clock;
  Vector times = {};  // of the set's rows, if it may be the axis
  Seasonality seasonality = {};
  std::vector<CalendarDay> special_days = {};
  bool sorted = false;  // whether the table is in its order
};

// Whether nearly no row of the table has a lower value than the one before it, or nearly none a
// higher.
bool IsInOrder(std::span<const double> values) {
  constexpr size_t kStepsForEachReturn = 20;  // to the start, as in a stack of series
  size_t rises = 0;
  size_t falls = 0;
  for (size_t row = 1; row < values.size(); ++row) {
    rises += values[row] > values[row - 1] ? 1 : 0;
    falls += values[row] < values[row - 1] ? 1 : 0;
  }
  return kStepsForEachReturn * std::min(rises, falls) < std::max(rises, falls);
}

// Years of birth or of building span many decades, and seldom sort a table.
bool HoldsYears(const Column& column, const ColumnSummary& summary) {
  constexpr double kLongestSpan = 30;
  return summary.minimum >= 1900 && summary.maximum <= 2100 && summary.minimum < summary.maximum &&
         !HasFractions(column) &&
         (summary.maximum - summary.minimum <= kLongestSpan || IsInOrder(column.numbers));
}

// The columns that may be times come first.
std::vector<Candidate> CandidatesOf(const Table& table, const Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  std::vector<Candidate> clocks;
  std::vector<Candidate> plain;
  for (const ColumnSummary& column : prepared.summary.columns) {
    const bool trending = std::ranges::count(prepared.trending, column.name) > 0;
    if (column.kind != ColumnKind::kNumeric && !trending) continue;
    // A series or a cycle along it could turn its effect.
    if (options.monotone.contains(column.name) && column.name != options.time) continue;
    const bool is_date = std::ranges::count(options.dates, column.name) > 0;
    const Candidate candidate{column.name,
                              {is_date,
                               is_date || trending || column.name == options.time ||
                                   HoldsYears(**table.Find(column.name), column),
                               options.PeriodsOf(column.name)}};
    if (column.name == options.time || (prepared.method_is_open && options.censored.empty())) {
      // A censored duration follows the date on which its watching began, and its true one need
      // not.
      (candidate.clock.is_time ? clocks : plain).push_back(candidate);
    }
  }
  for (auto* list : {&clocks, &plain})
    std::ranges::sort(*list, {}, [&](const Candidate& each) {
      return std::pair(each.name != options.time, each.name);
    });
  clocks.resize(std::min(clocks.size(), kMostClocks));
  if (plain.size() <= kMostSearched) clocks.insert(clocks.end(), plain.begin(), plain.end());
  return clocks;
}

// The features that only tell the time over again, as a row number does.
std::vector<Index> ProxiesOf(const Vector& times, const TrainingSet& set) {
  std::vector<Index> order;
  for (Index i = 0; i < std::min<Index>(set.rows(), 2000); ++i) {
    if (!std::isnan(times[i])) order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](Index i) { return times[i]; });
  std::vector<Index> proxies;
  for (Index j = 0; j < set.dimensions(); ++j) {
    // Each row must lie above all those of earlier times.
    float before = -INFINITY;
    float highest = -INFINITY;
    const bool rises =
        std::ranges::all_of(std::views::iota(size_t{0}, order.size()), [&](size_t k) {
          if (k > 0 && times[order[k]] != times[order[k - 1]]) before = highest;
          highest = std::max(highest, set.x(order[k], j));
          return set.x(order[k], j) > before;
        });
    if (rises) proxies.push_back(j);
  }
  return proxies;
}

// Groups that differ in level would hide what they do together.
void CentreGroups(const TrainingSet& set, Matrix& values) {
  Matrix sums = Matrix::Zero(set.structure.groups, values.cols());
  Vector sizes = Vector::Zero(set.structure.groups);
  for (Index i = 0; i < values.rows(); ++i)
    sums.row(set.structure.OfRow(i).group) += values.row(i), ++sizes[set.structure.OfRow(i).group];
  for (Index i = 0; i < values.rows(); ++i)
    values.row(i) -=
        sums.row(set.structure.OfRow(i).group) / (sizes[set.structure.OfRow(i).group] + 1);
}

// Groups may each have a seasonality of their own, which their mean would hide. The first few are
// looked at.
void AddSeasonalityOfGroups(const TrainingSet& set, const Readings& readings, Job& job,
                            Candidate& candidate) {
  constexpr size_t kMostGroups = 3;
  std::map<Index, std::vector<Index>> rows;
  for (Index i = 0; i < readings.times.size(); ++i) {
    const Index group = set.structure.OfRow(i).group;
    if (rows.size() < kMostGroups || rows.contains(group)) rows[group].push_back(i);
  }
  double evidence = 0;
  for (const auto& [group, own] : rows) {
    const Seasonality seasonality =
        FindSeasonality(readings.WithRows(own),
                        {candidate.clock.is_date, true, candidate.seasonality.periods}, job);
    candidate.seasonality.periods = seasonality.periods;
    evidence += seasonality.evidence;
  }
  candidate.seasonality.evidence = std::max(candidate.seasonality.evidence, evidence);
}

void AssignTimeRoles(const Candidate& axis, Prepared& prepared) {
  TrainingSet& set = prepared.set;
  std::vector<Role>& roles = set.structure.roles;
  roles.resize(static_cast<size_t>(set.dimensions()), Role::kPlain);
  for (const Index j : ProxiesOf(axis.times, set)) roles[static_cast<size_t>(j)] = Role::kTrend;
  // The column's first encoding is its trend.
  std::optional<size_t> trend;
  for (size_t j = 0; j < roles.size(); ++j) {
    if (prepared.NameOfFeature(static_cast<Index>(j)) != axis.name) continue;
    trend = trend.value_or(set.column_of_feature[j]);
    roles[j] = set.column_of_feature[j] == trend ? Role::kTrend : Role::kCycle;
  }
}

// A few times that lie apart from all the others, as typing errors do, would pass for the ends of
// the axis. So would a placeholder such as 1970-01-01, however common. Their rows stay, as rows of
// no known time.
Vector WithoutStrays(const Vector& times) {
  constexpr double kWideGap = 3;  // in spans of the other times
  constexpr double kGapAmongMany = 0.1;
  constexpr size_t kManyTimes = 50;
  constexpr Index kRowsForEachStray = 50;
  std::vector<WeightedValue> known;
  for (const double time : times) {
    if (!std::isnan(time)) known.push_back({time, 1});
  }
  if (known.empty()) return times;
  const Sample sample(std::move(known));
  const size_t distinct = sample.values().size();
  for (const double gap : {distinct < kManyTimes ? kWideGap : kGapAmongMany, kWideGap}) {
    const auto [low, high] = sample.MainRange(gap);
    const auto stray = (times.array() < low || times.array() > high).eval();
    const bool placeholder = distinct >= kManyTimes &&
                             std::ranges::count_if(sample.values(), [&](const WeightedValue& each) {
                               return each.value < low || each.value > high;
                             }) == 1;
    if (placeholder || kRowsForEachStray * stray.count() <= times.size())
      return stray.select(NAN, times);
  }
  return times;
}

// A measurement is judged by `residuals`, which is what all the features leave of the first rows.
absl::Status Survey(const Table& table, const Matrix& residuals, Job& job, Prepared& prepared,
                    Candidate& candidate) {
  const TrainingSet& set = prepared.set;
  GPSERVE_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(**table.Find(candidate.name)));
  const auto times_of = [&](Index rows) {
    const Vector all = Vector::NullaryExpr(rows, [&](Index i) {
      return numbers.values()[prepared.rows.index[static_cast<size_t>(i)]];
    });
    return candidate.clock.is_time ? WithoutStrays(all) : all;
  };
  const Vector times = times_of(candidate.clock.is_time ? set.rows() : residuals.rows());
  // A marker, such as a date that stands for "never", lies on no axis.
  const ColumnSummary& column = prepared.SummaryOf(candidate.name);
  if (candidate.name != prepared.summary.options.time &&
      (times.array() < column.minimum || times.array() > column.maximum).any())
    return absl::OkStatus();

  Matrix values = residuals;
  if (candidate.clock.is_time) {
    const TrainingSet rows = set.FirstRows(100'000);
    std::vector<Index> others = rows.FeaturesExcept({Role::kGroupEffect});
    const std::vector<Index> proxies = ProxiesOf(times, rows);
    std::erase_if(others, [&](Index j) {
      return prepared.NameOfFeature(j) == candidate.name || std::ranges::count(proxies, j) > 0;
    });
    values = Unexplained(rows, others, prepared.classes());
  }
  if (prepared.row_contexts.groups) CentreGroups(set, values);
  const Readings readings{times.head(values.rows()), values, Vector::Ones(values.rows()),
                          set.weights.head(values.rows())};
  candidate.seasonality = FindSeasonality(readings, candidate.clock, job);
  if (candidate.clock.is_date) candidate.special_days = FindSpecialDays(readings);
  candidate.sorted = candidate.clock.is_time && IsInOrder(numbers.values());
  if (prepared.row_contexts.groups && candidate.clock.is_time)
    AddSeasonalityOfGroups(set, readings, job, candidate);
  if (candidate.clock.is_time || candidate.seasonality.evidence > 0)
    candidate.times = times_of(set.rows());
  return absl::OkStatus();
}

// A cycle in a measurement never takes the place of a time. Among times, a date comes before a
// year, and the latest is most likely that of the row itself.
const Candidate* ChooseAxis(const std::vector<Candidate>& candidates, const std::string& stated) {
  const auto rank = [&](const Candidate& each) {
    const bool evident = each.seasonality.evidence > kEvidenceOfASeries;
    const bool is_time = each.clock.is_time && each.times.size() > 0;
    return std::tuple(each.name == stated, is_time, each.sorted, each.clock.is_date,
                      evident ? each.seasonality.evidence : 0,
                      is_time ? each.times.minCoeff<Eigen::PropagateNumbers>() : 0);
  };
  const auto best = std::ranges::max_element(candidates, {}, rank);
  if (best == candidates.end() || best->times.size() == 0) return nullptr;
  // Too few rows could not tell a forecast from a wild guess.
  constexpr Index kFewestRows = 12;
  const bool goes_on =
      best->name == stated || (best->clock.is_time && best->times.size() >= kFewestRows);
  return goes_on || best->seasonality.evidence > kEvidenceOfASeries ? &*best : nullptr;
}

// With many rows, the calendar's cycles get features even where a series found no use for them,
// since they may change what other features do.
std::vector<double> UnusedCyclesOf(const Candidate& axis) {
  constexpr Index kFewestRows = 1000;
  if (!axis.clock.is_date || axis.times.size() < kFewestRows) return {};
  const Eigen::ArrayXd times =
      axis.times.array().isNaN().select(axis.times.minCoeff<Eigen::PropagateNumbers>(), axis.times);
  std::vector<double> periods;
  for (const double period : kCalendar) {
    const Eigen::ArrayXd phases = ((times - times[0]) / period).unaryExpr([](double turns) {
      return std::remainder(turns, 1);
    });
    if (times.maxCoeff() - times.minCoeff() > 2 * period && phases.abs().mean() > 0.15 &&
        std::ranges::none_of(axis.seasonality.periods, [&](double known) {
          return std::abs(known - period) < 0.01 * period;
        }))
      periods.push_back(period);
  }
  return periods;
}

absl::Status AddCycle(const Table& table, const Cycle& cycle, Job& job, Prepared& prepared) {
  GPSERVE_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(**table.Find(cycle.column)));
  return AddEncoding(table, cycle.column,
                     LearnPeriodic(numbers.values(), prepared.rows, cycle.period), job, prepared);
}

absl::Status TakeAsTime(const Table& table, const Candidate& axis, Job& job, Prepared& prepared) {
  for (const double period : UnusedCyclesOf(axis))
    GPSERVE_RETURN_IF_ERROR(AddCycle(table, {axis.name, period}, job, prepared));
  prepared.row_contexts.time = axis.name;
  prepared.row_contexts.first_time = axis.times.minCoeff<Eigen::PropagateNumbers>();
  prepared.row_contexts.last_time = axis.times.maxCoeff<Eigen::PropagateNumbers>();
  Structure& structure = prepared.set.structure;
  structure.timed = true;
  structure.periods = axis.seasonality.periods;
  structure.expects_later = axis.clock.is_time;
  structure.in_time_order = axis.sorted;
  AssignTimeRoles(axis, prepared);
  // Special days are features like any other, and no series takes their place.
  return axis.special_days.empty()
             ? absl::OkStatus()
             : AddEncoding(table, axis.name, EncodeDays(axis.special_days), job, prepared);
}

void TakeOrderAsTime(Prepared& prepared) {
  prepared.row_contexts.by_order = true;
  prepared.row_contexts.last_time = std::ranges::max(prepared.rows.index);
  Structure& structure = prepared.set.structure;
  structure.timed = structure.expects_later = structure.in_time_order = true;
}

}  // namespace

absl::Status FindTimeAxis(const Table& table, Job& job, Prepared& prepared) {
  const FitOptions& options = prepared.summary.options;
  const std::string& stated = options.time;
  if (!stated.empty() && prepared.SummaryOf(stated).minimum == prepared.SummaryOf(stated).maximum)
    return ColumnError(stated, "every row has the same time; send rows of several times");
  std::vector<Candidate> candidates = CandidatesOf(table, prepared);
  if (!candidates.empty()) {
    // Among many plain columns, each gets only a glance.
    const TrainingSet first = prepared.set.FirstRows(candidates.size() > 3 ? 1000 : 10'000);
    const Matrix residuals =
        Unexplained(first, first.FeaturesExcept({Role::kGroupEffect}), prepared.classes());
    for (Candidate& candidate : candidates)
      GPSERVE_RETURN_IF_ERROR(Survey(table, residuals, job, prepared, candidate));
  }
  for (const Candidate& each : candidates) {
    for (const double period :
         std::span(each.seasonality.periods)
             .subspan(std::min(each.clock.periods.size(), each.seasonality.periods.size()))) {
      GPSERVE_RETURN_IF_ERROR(AddCycle(table, {each.name, period}, job, prepared));
      prepared.summary.cycles.push_back({each.name, period});
    }
  }
  const Candidate* axis = ChooseAxis(candidates, stated);
  // The rows of a group are alike for a known reason, and a search orders its own trials.
  if ((axis == nullptr || !axis->clock.is_time) && prepared.method_is_open &&
      options.task != Task::kRegress && options.censored.empty() && options.count.empty() &&
      !prepared.row_contexts.groups && IsSerial(table, prepared)) {
    TakeOrderAsTime(prepared);
    return absl::OkStatus();
  }
  return axis == nullptr ? absl::OkStatus() : TakeAsTime(table, *axis, job, prepared);
}

}  // namespace gpserve
