#include "core/fit/backtest.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "absl/strings/str_format.h"
#include "core/api/guarded.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/data/row_context.h"
#include "core/fit/naive_forecast.h"
#include "core/model/clustered_mean.h"
#include "core/reading/interpretation.h"
#include "core/recipe/method.h"
#include "core/text/dates.h"

namespace gpserve {
namespace {

constexpr size_t kUsualOrigins = 4;
constexpr size_t kMostOrigins = 100;
constexpr size_t kFewestTrainingSteps = 3;
constexpr size_t kMostHorizons = 12;
constexpr size_t kRowsBetweenReports = 1024;

struct Forecast {
  size_t origin = 0;
  const Observation* row = nullptr;
  RowScore model = {};
  RowScore naive = {};
};

// One that any row lacks is not set.
ForecastScores MeansOf(std::span<const Forecast> forecasts, RowScore Forecast::* whose) {
  const auto mean = [&](double RowScore::* score, double most = INFINITY) {
    double sum = 0;
    double count = 0;
    for (const Forecast& each : forecasts) {
      sum += each.model.count * std::min(each.*whose.*score, most);
      count += each.model.count;
    }
    return std::isnan(sum / count) ? std::nullopt : std::optional(sum / count);
  };
  return {mean(&RowScore::log_loss, kWorstLoss), mean(&RowScore::crps), mean(&RowScore::covered)};
}

// The same error, about the row of the whole table that a row of a part of it is.
absl::Status AboutWholeTable(const std::vector<size_t>& rows, const absl::Status& status) {
  const std::optional<Fault> fault = FaultOf(status);
  if (!fault || fault->row == 0 || fault->row > rows.size()) return status;
  const size_t heading = CellError(fault->column, fault->row - 1, "").message().size();
  return CellError(fault->column, rows[fault->row - 1],
                   std::string(status.message().substr(heading)));
}

class Backtester {
 public:
  Backtester(Interpretation read, const BacktestQuery& query, const FitResources& resources)
      : read_(std::move(read)), query_(query), resources_(resources) {}

  absl::StatusOr<BacktestResult> Run() && {
    result_.warnings = read_.warnings;
    GPSERVE_RETURN_IF_ERROR(OrderRows());
    GPSERVE_RETURN_IF_ERROR(PlaceOrigins());
    read_.options.updatable = false;
    read_.options.time_budget_seconds /= static_cast<double>(query_.origins);
    result_.origins.resize(query_.origins);
    // The last fit goes first, and settles the task and the groups for the others.
    for (size_t origin = query_.origins; origin-- > 0;) GPSERVE_RETURN_IF_ERROR(FitAt(origin));
    if (last_fit_.classes.empty() && read_.options.censored.empty())
      GPSERVE_RETURN_IF_ERROR(AddSeasonalNaive());
    Summarise();
    return std::move(result_);
  }

 private:
  absl::Status OrderRows() {
    GPSERVE_ASSIGN_OR_RETURN(const Column* column, read_.table.Find(read_.options.time));
    GPSERVE_ASSIGN_OR_RETURN(const Numbers times, Numbers::Of(*column));
    const Column& target = **read_.table.Find(read_.target);
    for (size_t row = 0; row < target.size(); ++row) {
      const bool known =
          target.is_text() ? !target.text[row].empty() : !std::isnan(target.numbers[row]);
      if (known && !std::isnan(times.values()[row])) rows_.push_back({row, times.values()[row]});
    }
    Warn(target.size() - rows_.size(), "lack a target or a time");
    std::ranges::stable_sort(rows_, {}, &Observation::time);
    for (Observation& row : rows_) {
      if (times_.empty() || times_.back() < row.time) times_.push_back(row.time);
      row.step = times_.size() - 1;
    }
    return absl::OkStatus();
  }

  absl::Status PlaceOrigins() {
    if (query_.origins == 0) query_.origins = kUsualOrigins;
    if (query_.horizon == 0)
      query_.horizon = std::max<size_t>(2 * times_.size() / (5 * query_.origins), 1);
    if (query_.horizon <= times_.size() &&
        (query_.origins * query_.horizon) + kFewestTrainingSteps <= times_.size())
      return absl::OkStatus();
    return ColumnError(read_.options.time,
                       absl::StrFormat("its %d distinct times are too few for %d origins with a "
                                       "horizon of %d; ask for fewer origins or a shorter horizon",
                                       times_.size(), query_.origins, query_.horizon));
  }

  // The first step that the fit at an origin does not see.
  size_t StepOf(size_t origin) const {
    return times_.size() - ((query_.origins - origin) * query_.horizon);
  }
  std::span<const Observation> Before(size_t origin) const {
    return {rows_.begin(), std::ranges::lower_bound(rows_, StepOf(origin), {}, &Observation::step)};
  }
  bool HasDates() const { return std::ranges::count(read_.options.dates, read_.options.time) > 0; }

  absl::Status FitAt(size_t origin) {
    const double time = times_[StepOf(origin) - 1];
    BacktestPart& part = result_.origins[origin];
    part.origin = HasDates() ? FormatDate(time) : FormatNumber(time);
    FitResources resources = resources_;
    resources.progress = [&](double fraction, std::string_view stage) {
      const auto done = static_cast<double>(query_.origins - 1 - origin);
      return !resources_.progress ||
             resources_.progress((done + fraction) / static_cast<double>(query_.origins),
                                 part.origin + ": " + std::string(stage));
    };
    std::vector<size_t> past;
    for (const Observation& row : Before(origin)) past.push_back(row.row);
    std::ranges::sort(past);
    const absl::StatusOr<Fitted> fitted =
        Fit(read_.table.WithRows(past), read_.target, read_.options, resources);
    if (absl::IsInvalidArgument(fitted.status()) &&
        FaultOf(fitted.status()).value_or(Fault()).row == 0)
      return absl::InvalidArgumentError(
          absl::StrFormat("with the rows up to %s: %s", part.origin, fitted.status().message()));
    GPSERVE_RETURN_IF_ERROR(AboutWholeTable(past, fitted.status()));
    part.claimed_loss = fitted->summary.held_out_loss;
    if (origin + 1 == query_.origins) Adopt(fitted->summary);
    return ScoreAt(origin, *fitted->model, resources);
  }

  void Adopt(const FitSummary& summary) {
    last_fit_ = summary;
    read_.options.task = summary.options.task;
    result_.group_columns = summary.group_columns;
    for (const std::string& warning : summary.warnings)
      result_.warnings.push_back("in the last fit, " + warning);
    const Table& table = read_.table;
    const Column& target = **table.Find(read_.target);
    const std::vector<double> targets =
        summary.classes.empty()
            ? target.numbers
            : Categories::Learn(target, std::vector<bool>(table.rows(), true)).Codes(target);
    const Column groups = RowContextReader{.group_columns = summary.group_columns}.GroupKeys(table);
    const absl::StatusOr<const Column*> exposures = table.Find(read_.options.exposure);
    for (Observation& row : rows_) {
      row.target = targets[row.row];
      row.group = groups.numbers[row.row];
      if (!read_.options.exposure.empty()) row.exposure = (*exposures)->numbers[row.row];
    }
  }

  absl::Status ScoreAt(size_t origin, const Model& model, const FitResources& resources) {
    std::optional<PastShares> shares;
    if (!last_fit_.classes.empty()) shares.emplace(Before(origin));
    const auto later = Before(origin + 1).subspan(Before(origin).size());
    size_t next = forecasts_.size();
    for (const Observation& row : later) {
      if (shares && !shares->Has(row.target)) {
        ++of_new_classes_;
      } else {
        forecasts_.push_back({origin, &row, {}, shares ? shares->Score(row) : RowScore()});
      }
    }
    while (next < forecasts_.size()) {
      if (!resources.progress(1, "scoring"))
        return absl::CancelledError("the backtest was cancelled");
      std::vector<size_t> batch;
      for (const Forecast& each :
           std::span(forecasts_).subspan(next) | std::views::take(kRowsBetweenReports))
        batch.push_back(each.row->row);
      const auto scores = model.RowScores(read_.table.WithRows(batch), 0);
      GPSERVE_RETURN_IF_ERROR(AboutWholeTable(batch, scores.status()));
      for (const RowScore& score : *scores) forecasts_[next++].model = score;
    }
    return absl::OkStatus();
  }

  std::set<double> Seasons(double gap) const {
    if (query_.season) return {*query_.season};
    std::set<double> seasons = HasDates() ? std::set{1.0, 7.0, 365.25} : std::set<double>();
    for (const auto& [column, period] : last_fit_.cycles) {
      if (column == read_.options.time) seasons.insert(period);
    }
    std::erase_if(seasons, [&](double season) { return season < 1.5 * gap; });
    seasons.insert(0);
    return seasons;
  }

  // The season is chosen with hindsight, so that the model never beats a poor choice.
  absl::Status AddSeasonalNaive() {
    std::vector<double> gaps;
    for (size_t i = 1; i < times_.size(); ++i) gaps.push_back(times_[i] - times_[i - 1]);
    std::ranges::sort(gaps);
    const double gap = gaps[gaps.size() / 2];
    double least = INFINITY;
    for (const double season : Seasons(gap)) {
      if (!SeasonalNaive(Before(0), season, gap).has_spread()) continue;
      std::vector<Forecast> tried = forecasts_;
      std::optional<SeasonalNaive> naive;
      for (size_t origin = query_.origins; Forecast & each : tried) {
        if (std::exchange(origin, each.origin) != each.origin)
          naive.emplace(Before(origin), season, gap);
        each.naive = naive->Score(*each.row, last_fit_.rounding_step);
        // A density does not compare with the probability of a mass.
        if (!last_fit_.masses.empty()) each.naive.log_loss = NAN;
      }
      const double crps = MeansOf(tried, &Forecast::naive).crps.value_or(INFINITY);
      if (result_.season && crps >= least) continue;
      least = crps;
      result_.season = season;
      forecasts_ = std::move(tried);
    }
    if (result_.season) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the season is longer than the rows before the first origin; give a shorter one");
  }

  template <typename Includes>
  void Fill(BacktestPart& part, size_t first_step, size_t last_step,
            const Includes& includes) const {
    std::vector<Forecast> own;
    double count = 0;
    for (const Forecast& each : forecasts_) {
      const size_t ahead = each.row->step + 1 - StepOf(each.origin);
      if (ahead < first_step || ahead > last_step || !includes(each.origin)) continue;
      own.push_back(each);
      count += each.model.count;
    }
    part.first_step = first_step;
    part.last_step = last_step;
    part.rows = static_cast<size_t>(std::llround(count));
    part.model = MeansOf(own, &Forecast::model);
    part.naive = MeansOf(own, &Forecast::naive);
  }

  void Summarise() {
    const size_t horizon = query_.horizon;
    const auto any = [](size_t /*origin*/) { return true; };
    Fill(result_.overall, 1, horizon, any);
    for (size_t k = 0; k < query_.origins; ++k)
      Fill(result_.origins[k], 1, horizon, [&](size_t origin) { return origin == k; });
    const size_t width = (horizon + kMostHorizons - 1) / kMostHorizons;
    for (size_t first = 1; first <= horizon; first += width)
      Fill(result_.horizons.emplace_back(), first, std::min(first + width - 1, horizon), any);
    Warn(of_new_classes_, "have a class that their fit never saw");
  }

  void Warn(size_t rows, const char* why) {
    if (rows > 0)
      result_.warnings.push_back(
          absl::StrFormat("%d of the rows %s, and were left out", rows, why));
  }

  Interpretation read_;
  BacktestQuery query_;
  const FitResources& resources_;
  std::vector<Observation> rows_;  // in order of time
  std::vector<double> times_;      // of the steps
  FitSummary last_fit_;
  std::vector<Forecast> forecasts_;
  size_t of_new_classes_ = 0;
  BacktestResult result_;
};

}  // namespace

absl::StatusOr<BacktestResult> Backtest(Table table, std::string_view target,
                                        const FitOptions& options, const BacktestQuery& query,
                                        const FitResources& resources) {
  const double season = query.season.value_or(0);
  GPSERVE_RETURN_IF_ERROR(
      Enforce({{options.time.empty(), "a backtest needs a column of times; name it (--time)"},
               {season < 0 || !std::isfinite(season), "the season must be a number from 0 up"}}));
  GPSERVE_RETURN_IF_ERROR(CheckLimit("origins", query.origins, kMostOrigins));
  GPSERVE_RETURN_IF_ERROR(CheckValues(options));
  GPSERVE_ASSIGN_OR_RETURN(
      Interpretation read, Guarded([&] {
        Job job(resources.threads, 0, [&](double /*fraction*/, std::string_view /*stage*/) {
          return !resources.progress || resources.progress(0, "reading");
        });
        return Interpretation::Of(std::move(table), std::string(target), options, job);
      }));
  return Backtester(std::move(read), query, resources).Run();
}

}  // namespace gpserve
