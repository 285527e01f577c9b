// The scores of a model of several targets, and its drift.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/data/errors.h"
#include "core/joint/joint_model.h"

namespace gpserve {
namespace {

// Every score is of the same rows: those that have all the targets.
class JointEvaluator final : public Evaluator {
 public:
  static absl::StatusOr<std::unique_ptr<Evaluator>> Of(const JointModel& model,
                                                       const std::vector<double>& quantiles) {
    auto evaluator = std::make_unique<JointEvaluator>(model);
    for (const ChainLink& link : model.chain()) {
      EvaluationQuery query;
      if (link.alone->classes() == nullptr) query.quantiles = quantiles;
      GPSERVE_ASSIGN_OR_RETURN(evaluator->alone_.emplace_back(), link.alone->Evaluate(query));
    }
    return evaluator;
  }

  explicit JointEvaluator(const JointModel& model) : model_(model) {}

  absl::Status Add(const Table& rows) override {
    if (rows.rows() == 0) return absl::OkStatus();
    GPSERVE_ASSIGN_OR_RETURN(const std::vector<RowScore> scores, model_.RowScores(rows, seen_));
    seen_ += rows.rows();
    std::vector<size_t> complete;
    for (size_t i = 0; i < scores.size(); ++i) {
      if (std::isnan(scores[i].log_loss)) continue;
      complete.push_back(i);
      count_ += scores[i].count;
      if (scores[i].count > 0) loss_ += scores[i].count * scores[i].log_loss;
    }
    dropped_ += scores.size() - complete.size();
    const Table scored = rows.WithRows(complete);
    for (const auto& each : alone_) GPSERVE_RETURN_IF_ERROR(each->Add(scored));
    return absl::OkStatus();
  }

  absl::StatusOr<Evaluation> Result() const override {
    if (count_ == 0)
      return absl::InvalidArgumentError(
          "no row has all the targets; send rows that do, or name one target to score");
    Evaluation joint{static_cast<size_t>(std::llround(count_)), dropped_, {}, {}};
    joint.scores.log_loss = loss_ / count_;
    for (size_t k = 0; const ChainLink& link : model_.chain()) {
      GPSERVE_ASSIGN_OR_RETURN(const Evaluation own, alone_[k++]->Result());
      joint.baseline.log_loss += own.baseline.log_loss;
      joint.targets.push_back({link.target, own.scores, own.baseline, own.positive});
    }
    return joint;
  }

 private:
  const JointModel& model_;
  std::vector<std::unique_ptr<Evaluator>> alone_;
  size_t seen_ = 0;
  size_t dropped_ = 0;
  double count_ = 0;
  double loss_ = 0;
};

// For each column, and for the predictions, the surest shift that any target's monitor finds.
class JointMonitor final : public DriftMonitor {
 public:
  void Watch(std::string target, std::unique_ptr<DriftMonitor> monitor) {
    monitors_.emplace_back(std::move(target), std::move(monitor));
  }
  bool empty() const { return monitors_.empty(); }

  absl::Status Add(const Table& rows) override {
    for (const auto& [target, monitor] : monitors_) GPSERVE_RETURN_IF_ERROR(monitor->Add(rows));
    return absl::OkStatus();
  }

  absl::StatusOr<DriftReport> Result() const override {
    const auto sureness = [](const Shift& shift) {
      return std::tuple(shift.drifted, -shift.p_value, shift.distance);
    };
    DriftReport all;
    for (const auto& [target, monitor] : monitors_) {
      GPSERVE_ASSIGN_OR_RETURN(DriftReport own, monitor->Result());
      all.rows = own.rows;
      all.drifted = all.drifted || own.drifted;
      own.predictions.column = target;
      all.predictions = std::ranges::max(own.predictions, all.predictions, {}, sureness);
      for (const Shift& shift : own.columns) {
        const auto known = std::ranges::find(all.columns, shift.column, &Shift::column);
        if (known == all.columns.end()) {
          all.columns.push_back(shift);
        } else {
          *known = std::ranges::max(*known, shift, {}, sureness);
        }
      }
    }
    std::ranges::stable_sort(all.columns, std::greater(), [](const Shift& shift) {
      return std::pair(shift.drifted, shift.impact);
    });
    return all;
  }

 private:
  std::vector<std::pair<std::string, std::unique_ptr<DriftMonitor>>> monitors_;  // by target
};

}  // namespace

absl::StatusOr<std::unique_ptr<Evaluator>> JointModel::Evaluate(
    const EvaluationQuery& query) const {
  if (!query.target.empty()) {
    GPSERVE_ASSIGN_OR_RETURN(const size_t k, FindTarget(chain_, query.target));
    return chain_[k].alone->Evaluate(query);
  }
  if (query.IsAboutClasses())
    return absl::InvalidArgumentError(
        "the model has several targets; for a threshold, a positive class or costs, name the one "
        "to score");
  auto whole = JointEvaluator::Of(*this, query.quantiles);
  if (!whole.ok() || query.by.empty()) return whole;
  return BySegment(query.by, chain_.front().alone->inputs(),
                   [this, query] { return *JointEvaluator::Of(*this, query.quantiles); });
}

absl::StatusOr<std::unique_ptr<DriftMonitor>> JointModel::WatchDrift(
    const std::vector<ColumnSummary>& columns) const {
  auto all = std::make_unique<JointMonitor>();
  absl::Status refusal;  // A target may have no predictors to watch.
  for (const ChainLink& link : chain_) {
    auto own = link.alone->WatchDrift(columns);
    refusal.Update(own.status());
    if (own.ok()) all->Watch(link.target, *std::move(own));
  }
  if (all->empty()) return refusal;
  return all;
}

}  // namespace gpserve
