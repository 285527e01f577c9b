#include "server/report/findings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/data/errors.h"
#include "files/plans.h"
#include "server/report/chart.h"

namespace gpserve::server {
namespace {

constexpr size_t kShownClasses = 4;
constexpr size_t kShownColumns = 6;
constexpr double kLeastRelevance = 0.005;
constexpr int kSteps = 24;
constexpr size_t kSampledObservations = 20'000;

// The rarer of two, as in an evaluation, or else the commonest.
std::vector<size_t> ClassesToShow(const v1::ModelInfo& model) {
  if (model.classes_size() == 2)
    return {model.classes(0).frequency() < model.classes(1).frequency() ? 0U : 1U};
  std::vector<size_t> classes(model.classes_size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater(), [&](size_t c) {
    return model.classes(static_cast<int>(c)).frequency();
  });
  classes.resize(std::min(classes.size(), kShownClasses));
  return classes;
}

// Where a month, a weekday or a number comes among its kind; or NaN.
double PlaceInOrder(const std::string& label) {
  constexpr std::array kNames = {"january",  "february", "march",    "april",     "may",
                                 "june",     "july",     "august",   "september", "october",
                                 "november", "december", "monday",   "tuesday",   "wednesday",
                                 "thursday", "friday",   "saturday", "sunday"};
  if (double number = 0; absl::SimpleAtod(label, &number)) return number;
  const auto* name = std::ranges::find_if(kNames, [&](const char* each) {
    return label.size() >= 3 && absl::StartsWithIgnoreCase(each, label);
  });
  return name == kNames.end() ? NAN : static_cast<double>(name - kNames.begin());
}

Column ValuesOf(const v1::ColumnInfo& column) {
  Column values{.name = column.name(), .text = {column.common().begin(), column.common().end()}};
  if (std::ranges::none_of(
          values.text, [](const std::string& label) { return std::isnan(PlaceInOrder(label)); }))
    std::ranges::stable_sort(values.text, {}, PlaceInOrder);
  if (files::HoldsWords(column)) return values;
  values.text.clear();
  const Scale scale = Scale::Of(column.minimum(), column.median(), column.maximum());
  const bool whole =
      std::ranges::all_of(std::array{column.minimum(), column.median(), column.maximum()},
                          [](double value) { return value == std::floor(value); });
  for (int step = 0; step <= kSteps; ++step) {
    const double value = scale.ValueAt(static_cast<double>(step) / kSteps);
    values.numbers.push_back(whole ? std::round(value) : value);
  }
  values.numbers.erase(std::ranges::unique(values.numbers).begin(), values.numbers.end());
  return values;
}

}  // namespace

std::vector<const v1::ColumnInfo*> ByRelevance(const v1::ModelInfo& model) {
  const v1::FitOptions& options = model.options();
  std::vector<const v1::ColumnInfo*> columns;
  for (const v1::ColumnInfo& column : model.columns()) {
    if (column.kind() != v1::COLUMN_KIND_IGNORED && column.name() != options.group() &&
        std::ranges::count(options.groups(), column.name()) == 0 &&
        column.name() != options.exposure())
      columns.push_back(&column);
  }
  std::ranges::stable_sort(columns, std::greater(), &v1::ColumnInfo::relevance);
  return columns;
}

void OutcomeSample::Add(Outcome outcome, double count) {
  std::uniform_real_distribution<double> uniform;
  while (static_cast<double>(outcomes_.size()) + (count * rate_) > kSampledObservations) {
    rate_ /= 2;
    std::erase_if(outcomes_, [&](const Outcome&) { return uniform(random_) < 0.5; });
  }
  // Rounding at random is right on average.
  outcomes_.insert(outcomes_.end(), static_cast<size_t>((count * rate_) + uniform(random_)),
                   outcome);
}

FindingsBuilder::FindingsBuilder(const LoadedModel& served,
                                 const std::vector<ColumnSummary>& columns)
    : served_(served),
      classes_(ClassesToShow(served.info)),
      monitor_(served.model->WatchDrift(columns)),
      evaluator_(served.model->NewEvaluator()),
      samples_(std::max<size_t>(classes_.size(), 1)) {}

absl::Status FindingsBuilder::Add(const Table& rows) {
  if (rows.rows() == 0) return absl::OkStatus();
  if (monitor_.ok()) GPSERVE_RETURN_IF_ERROR((*monitor_)->Add(rows));
  GPSERVE_ASSIGN_OR_RETURN(const Table read, served_.model->Read(rows, rows_));
  if (const auto targets = read.Find(served_.info.target()); targets.ok()) {
    GPSERVE_RETURN_IF_ERROR(evaluator_->Add(rows));
    GPSERVE_RETURN_IF_ERROR(AddOutcomes(rows, **targets));
  }
  rows_ += rows.rows();
  return absl::OkStatus();
}

absl::Status FindingsBuilder::AddOutcomes(const Table& rows, const Column& targets) {
  if (targets.is_text() == classes_.empty())
    return absl::DataLossError("the model does not read its target as it answers for it");
  ClassAnswer of_classes;
  DensityAnswer of_number;
  if (classes_.empty()) {
    GPSERVE_ASSIGN_OR_RETURN(of_number, served_.model->ConditionalDensity(rows, {.moments = true}));
  } else {
    GPSERVE_ASSIGN_OR_RETURN(of_classes, served_.model->PredictProba(rows, {}));
  }
  const auto outcome = [&](size_t row, size_t k) -> Outcome {
    if (classes_.empty()) return {of_number.mean[row], targets.numbers[row]};
    const ClassProbabilities& own = of_classes.classes[classes_[k]];
    return {own.probability[row], targets.text[row] == own.label ? 1.0 : 0.0};
  };
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> counts, served_.model->Counts(rows, rows_));
  for (size_t row = 0; row < rows.rows(); ++row) {
    for (size_t k = 0; k < last_row_.size(); ++k) samples_[k].Add(last_row_[k], last_count_);
    last_row_.clear();
    if (targets.is_text() ? targets.text[row].empty() : std::isnan(targets.numbers[row])) continue;
    ++scored_;
    for (size_t k = 0; k < samples_.size(); ++k) last_row_.push_back(outcome(row, k));
    last_count_ = counts[row];
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Findings::Effect>> FindingsBuilder::Effects() const {
  std::vector<Findings::Effect> effects;
  for (const v1::ColumnInfo* column : ByRelevance(served_.info)) {
    if (effects.size() == kShownColumns || column->relevance() < kLeastRelevance) break;
    Column values = ValuesOf(*column);
    if (values.size() < 2) continue;
    GPSERVE_ASSIGN_OR_RETURN(std::vector<Dependence> all, served_.model->DependenceOn(values));
    std::vector<Dependence> shown;
    for (const size_t c : classes_.empty() ? std::vector<size_t>{0} : classes_)
      shown.push_back(std::move(all.at(c)));
    effects.push_back({column, std::move(values), std::move(shown)});
  }
  return effects;
}

absl::StatusOr<Findings> FindingsBuilder::Result() const {
  Findings findings{.rows = rows_};
  GPSERVE_ASSIGN_OR_RETURN(findings.effects, Effects());
  for (const size_t c : classes_)
    findings.labels.push_back(served_.info.classes(static_cast<int>(c)).label());
  if (!monitor_.ok()) {
    findings.why_no_drift = std::string(monitor_.status().message());
  } else if (rows_ > 0) {
    GPSERVE_ASSIGN_OR_RETURN(findings.drift, (*monitor_)->Result());
  }
  if (scored_ > 0) {
    GPSERVE_ASSIGN_OR_RETURN(findings.evaluation, evaluator_->Result());
  }
  // The evaluation has dropped one more than the rows without a target if the last holds sums.
  const bool last_is_data =
      findings.evaluation && findings.evaluation->dropped_rows + scored_ <= rows_;
  for (size_t k = 0; k < samples_.size(); ++k) {
    OutcomeSample sample = samples_[k];
    if (last_is_data && !last_row_.empty()) sample.Add(last_row_[k], last_count_);
    findings.outcomes.push_back(sample.outcomes());
  }
  return findings;
}

}  // namespace gpserve::server
