#include "core/joint/joint_model.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_join.h"
#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/joint/particles.h"

namespace gpserve {
namespace {

// All the names that `of` gives for any model of the chain, but for those that links pass on.
std::vector<std::string> NamesInTable(const Chain& chain,
                                      std::vector<std::string> (*of)(const Predictive&)) {
  std::set<std::string> names;
  std::set<std::string> passed_on;
  for (const ChainLink& link : chain) {
    for (const std::string& name : of(*link.alone)) names.insert(name);
    for (const std::string& name :
         link.conditional ? of(*link.conditional) : std::vector<std::string>()) {
      if (!passed_on.contains(name)) names.insert(name);
    }
    for (const Column& column : link.ColumnsOf({}, {})) passed_on.insert(column.name);
  }
  return {names.begin(), names.end()};
}

absl::Status OnlyForOneTarget(const std::string& what) {
  return absl::FailedPreconditionError(what +
                                       " is only for a model of one target; fit one for each");
}

}  // namespace

std::vector<std::string> JointModel::Inputs() const {
  return NamesInTable(chain_, [](const Predictive& model) {
    const RowContextReader& row_contexts = model.inputs().row_contexts();
    std::vector<std::string> names = model.signature().predictors;
    names.insert(names.end(), row_contexts.group_columns.begin(), row_contexts.group_columns.end());
    names.insert(names.end(), {row_contexts.time, row_contexts.exposure});
    return names;
  });
}

Signature JointModel::signature() const {
  Signature names{
      absl::StrJoin(TargetsOf(chain_), ", "), {}, NamesInTable(chain_, [](const Predictive& model) {
        return model.signature().predictors;
      })};
  for (const ChainLink& link : chain_)
    names.targets.emplace_back(link.alone->signature()).target = link.target;
  names.has_joint_samples = std::ranges::all_of(names.targets, &Signature::has_joint_samples);
  return names;
}

absl::StatusOr<Explanation> JointModel::Explain(const Table& rows,
                                                const ExplainQuery& query) const {
  if (!query.target.empty()) {
    GPSERVE_ASSIGN_OR_RETURN(const size_t k, FindTarget(chain_, query.target));
    return chain_[k].alone->Explain(rows, query);
  }
  if (!query.label.empty())
    return absl::InvalidArgumentError(
        "the model has several targets; name the one that has this label");
  const bool has_numbers = std::ranges::any_of(
      chain_, [](const ChainLink& link) { return link.alone->classes() == nullptr; });
  Explanation all;
  for (const ChainLink& link : chain_) {
    // A quantile or the spread is of the numbers among them.
    const bool as_asked = link.alone->classes() == nullptr || !has_numbers;
    GPSERVE_ASSIGN_OR_RETURN(
        all.targets.emplace_back(),
        link.alone->Explain(
            rows, as_asked ? query : ExplainQuery{.first_row = query.first_row, .top = query.top}));
    all.targets.back().target = link.target;
  }
  return all;
}

absl::StatusOr<std::vector<double>> JointModel::LogScores(const Table& rows,
                                                          uint64_t first_row) const {
  return Guarded([&]() -> absl::StatusOr<std::vector<double>> {
    GPSERVE_RETURN_IF_ERROR(CheckRows(chain_, rows, first_row));
    Particles particles(chain_, rows, 1);
    for (const ChainLink& link : chain_) {
      GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> values,
                               link.alone->Targets(rows, first_row));
      particles.Observe(ToVector(values));
    }
    return std::vector<double>(particles.log_weights().begin(), particles.log_weights().end());
  });
}

absl::StatusOr<std::vector<RowScore>> JointModel::RowScores(const Table& rows,
                                                            uint64_t first_row) const {
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> logs, LogScores(rows, first_row));
  GPSERVE_ASSIGN_OR_RETURN(std::vector<RowScore> scores,
                           chain_.front().alone->Unscored(rows, first_row));
  for (size_t i = 0; i < logs.size(); ++i) scores[i].log_loss = -logs[i];
  return scores;
}

absl::StatusOr<ClassAnswer> JointModel::PredictProba(const Table& /*rows*/,
                                                     const ClassQuery& /*query*/) const {
  return absl::FailedPreconditionError(
      "this model has several targets; call ConditionalDensity (gpserve density), which also gives "
      "the probabilities of classes");
}

absl::StatusOr<Calibrated> JointModel::Calibrate(const Table& /*rows*/) const {
  return OnlyForOneTarget("a calibration");
}

absl::StatusOr<std::vector<Dependence>> JointModel::DependenceOn(const Column& /*values*/) const {
  return OnlyForOneTarget("a partial dependence");
}

}  // namespace gpserve
