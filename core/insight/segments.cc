#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "core/api/guarded.h"
#include "core/api/limits.h"
#include "core/api/supervisor.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/insight/predictive.h"

namespace gpserve {
namespace {

constexpr size_t kRowsThatDecideRanges = 10'000;
constexpr size_t kMostPlainValues = 31;
constexpr size_t kRanges = 5;

using SegmentKey = std::pair<double, std::string>;  // so that numbers come first, by value

// NaN unless the cell is a number.
double NumberInCell(const Column& column, size_t row) {
  return column.is_text() ? ParseNumber(column.text[row]).value_or(NAN) : column.numbers[row];
}

// The number of the fewest digits that is near enough to the value.
double Simplest(double value, double tolerance) {
  for (int digits = 1; digits < 17; ++digits) {
    const double simple = ParseNumber(absl::StrFormat("%.*g", digits, value)).value_or(value);
    if (std::abs(simple - value) <= tolerance) return simple;
  }
  return value;
}

// Round numbers that cut these into parts of about equal size; or none, if few of them differ.
std::vector<double> CutsOf(std::vector<double> numbers) {
  std::ranges::sort(numbers);
  std::vector<double> distinct;
  std::ranges::unique_copy(numbers, std::back_inserter(distinct));
  if (distinct.size() <= kMostPlainValues) return {};
  std::vector<double> cuts;
  for (size_t k = 1; k < kRanges; ++k) {
    const size_t place = k * numbers.size() / kRanges;
    const size_t slack = numbers.size() / (4 * kRanges);
    const double value = std::max(numbers[place], distinct[1]);
    const double cut =
        Simplest(value, std::min(numbers[place + slack] - value, value - numbers[place - slack]));
    if (cuts.empty() || cut > cuts.back()) cuts.push_back(cut);
  }
  return cuts;
}

SegmentKey KeyAt(const Column& column, size_t row, const std::vector<double>& cuts) {
  const double number = NumberInCell(column, row);
  if (std::isnan(number)) return {INFINITY, column.is_text() ? column.text[row] : ""};
  if (cuts.empty()) return {number, column.is_text() ? column.text[row] : FormatNumber(number)};
  const auto above = std::ranges::upper_bound(cuts, number);
  if (above == cuts.begin()) return {-INFINITY, "under " + FormatNumber(*above)};
  return {above[-1], FormatNumber(above[-1]) +
                         (above == cuts.end() ? " or more" : " to under " + FormatNumber(*above))};
}

// Scores all the rows, and those of each value or range of a column. The first rows wait until
// there are enough to choose the ranges, so that it does not matter in what parts they come.
class SegmentedEvaluator final : public Evaluator {
 public:
  using Factory = std::function<std::unique_ptr<Evaluator>()>;
  SegmentedEvaluator(std::string by, bool may_cut, Factory factory)
      : by_(std::move(by)), surveying_(may_cut), factory_(std::move(factory)), all_(factory_()) {}

  absl::Status Add(const Table& rows) override {
    if (rows.rows() == 0) return absl::OkStatus();
    GPSERVE_ASSIGN_OR_RETURN(const Column* column, rows.Find(by_));
    GPSERVE_RETURN_IF_ERROR(all_->Add(rows));
    if (!surveying_) return Deal(rows, cuts_, segments_);
    for (size_t row = 0; row < rows.rows() && surveyed_ < kRowsThatDecideRanges;
         ++row, ++surveyed_) {
      if (const double number = NumberInCell(*column, row); std::isfinite(number))
        numbers_.push_back(number);
    }
    if (surveyed_ < kRowsThatDecideRanges) {
      return Guarded([&] {
        const size_t bytes = rows.rows() * rows.columns().size() * sizeof(std::string);
        waiting_.emplace_back(rows, Supervisor::Borrow(static_cast<double>(bytes)));
        return absl::OkStatus();
      });
    }
    surveying_ = false;
    cuts_ = CutsOf(numbers_);
    for (const auto& [part, loan] : std::exchange(waiting_, {}))
      GPSERVE_RETURN_IF_ERROR(Deal(part, cuts_, segments_));
    return Deal(rows, cuts_, segments_);
  }

  absl::StatusOr<Evaluation> Result() const override {
    GPSERVE_ASSIGN_OR_RETURN(Evaluation evaluation, all_->Result());
    Segments of_waiting;
    const std::vector<double> cuts = CutsOf(numbers_);
    for (const auto& [part, loan] : waiting_) GPSERVE_RETURN_IF_ERROR(Deal(part, cuts, of_waiting));
    for (const auto& [key, segment] : surveying_ ? of_waiting : segments_) {
      // One whose rows all lack a target has no scores.
      if (const auto own = segment->Result(); own.ok())
        evaluation.segments.push_back(
            {key.second, own->rows, own->scores, own->baseline, own->targets});
    }
    return evaluation;
  }

 private:
  using Segments = std::map<SegmentKey, std::unique_ptr<Evaluator>>;

  absl::Status Deal(const Table& rows, const std::vector<double>& cuts, Segments& segments) const {
    GPSERVE_ASSIGN_OR_RETURN(const Column* column, rows.Find(by_));
    std::map<SegmentKey, std::vector<size_t>> members;
    for (size_t row = 0; row < rows.rows(); ++row)
      members[KeyAt(*column, row, cuts)].push_back(row);
    for (const auto& [key, own] : members) {
      std::unique_ptr<Evaluator>& segment = segments[key];
      if (!segment) segment = factory_();
      GPSERVE_RETURN_IF_ERROR(
          CheckLimit("values in column " + Quoted(by_), segments.size(), limits::kSegments));
      GPSERVE_RETURN_IF_ERROR(segment->Add(rows.WithRows(own)));
    }
    return absl::OkStatus();
  }

  std::string by_;
  bool surveying_;
  Factory factory_;
  std::unique_ptr<Evaluator> all_;
  size_t surveyed_ = 0;
  std::vector<double> numbers_;  // of the surveyed rows
  std::vector<std::pair<Table, Supervisor::Loan>> waiting_;
  std::vector<double> cuts_;
  Segments segments_;
};

// Whether each of a column's values means something to the model by itself.
bool HasNamedValues(const InputSpace& inputs, const std::string& column) {
  for (size_t k = 0; k < inputs.encoder().columns(); ++k) {
    if (inputs.encoder().name_of_column(k) == column && inputs.encoder().is_categorical(k))
      return true;
  }
  return column == inputs.row_contexts().time ||
         std::ranges::count(inputs.row_contexts().group_columns, column) > 0;
}

}  // namespace

std::unique_ptr<Evaluator> BySegment(const std::string& by, const InputSpace& inputs,
                                     std::function<std::unique_ptr<Evaluator>()> factory) {
  return std::make_unique<SegmentedEvaluator>(by, !HasNamedValues(inputs, by), std::move(factory));
}

absl::StatusOr<std::unique_ptr<Evaluator>> Predictive::Evaluate(
    const EvaluationQuery& query) const {
  auto whole = EvaluateAll(query);
  if (!whole.ok() || query.by.empty()) return whole;
  return BySegment(query.by, inputs(), [this, query] { return *EvaluateAll(query); });
}

}  // namespace gpserve
