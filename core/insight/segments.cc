#include <cmath>
#include <map>

#include "core/api/limits.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/insight/predictive.h"

namespace gpserve {
namespace {

// Scores all the rows, and those of each value of a column.
class SegmentedEvaluator final : public Evaluator {
 public:
  using Factory = std::function<std::unique_ptr<Evaluator>()>;
  SegmentedEvaluator(std::string by, Factory factory)
      : by_(std::move(by)), factory_(std::move(factory)), all_(factory_()) {}

  absl::Status Add(const Table& rows) override {
    if (rows.rows() == 0) return absl::OkStatus();
    GPSERVE_ASSIGN_OR_RETURN(const Column* column, rows.Find(by_));
    GPSERVE_RETURN_IF_ERROR(all_->Add(rows));
    std::map<Key, std::vector<size_t>> members;
    for (size_t row = 0; row < rows.rows(); ++row) members[KeyAt(*column, row)].push_back(row);
    for (const auto& [key, own] : members) {
      std::unique_ptr<Evaluator>& segment = segments_[key];
      if (!segment) segment = factory_();
      GPSERVE_RETURN_IF_ERROR(
          CheckLimit("values in column " + Quoted(by_), segments_.size(), limits::kSegments));
      GPSERVE_RETURN_IF_ERROR(segment->Add(rows.WithRows(own)));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Evaluation> Result() const override {
    GPSERVE_ASSIGN_OR_RETURN(Evaluation evaluation, all_->Result());
    for (const auto& [key, segment] : segments_) {
      // One whose rows all lack a target has no scores.
      if (const auto own = segment->Result(); own.ok())
        evaluation.segments.push_back({key.second, own->rows, own->scores, own->baseline});
    }
    return evaluation;
  }

 private:
  using Key = std::pair<double, std::string>;  // so that numbers come first, by value

  static Key KeyAt(const Column& column, size_t row) {
    if (column.is_text())
      return {ParseNumber(column.text[row]).value_or(INFINITY), column.text[row]};
    const double number = column.numbers[row];
    return std::isnan(number) ? Key(INFINITY, "") : Key(number, FormatNumber(number));
  }

  std::string by_;
  Factory factory_;
  std::unique_ptr<Evaluator> all_;
  std::map<Key, std::unique_ptr<Evaluator>> segments_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Evaluator>> Predictive::Evaluate(
    const EvaluationQuery& query) const {
  auto whole = EvaluateAll(query);
  if (!whole.ok() || query.by.empty()) return whole;
  return std::make_unique<SegmentedEvaluator>(query.by,
                                              [this, query] { return *EvaluateAll(query); });
}

}  // namespace gpserve
