// From a query's goals and requirements to the aims of an acquisition.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/joint/event.h"
#include "core/joint/joint_model.h"
#include "core/predict/acquisition.h"

namespace gpserve {
namespace {

// By the index of the target.
absl::StatusOr<std::map<size_t, Goal>> GoalsOf(const SuggestQuery& query, const Chain& chain) {
  std::map<size_t, Goal> goals;
  if (query.goals.empty()) {
    if (IsSearch(query.goal) && chain.size() > 1)
      return absl::InvalidArgumentError(
          "the model has several targets; give a goal for each that has one, such as " +
          Quoted(chain.front().target + "=maximize"));
    for (size_t k = 0; k < chain.size(); ++k) goals[k] = query.goal;
  } else if (query.goal != Goal::kAuto) {
    return absl::InvalidArgumentError("give one goal, or goals for some targets, but not both");
  }
  for (const auto& [name, goal] : query.goals) {
    GPSERVE_ASSIGN_OR_RETURN(const size_t k, FindTarget(chain, name));
    if (!IsSearch(goal) || !goals.emplace(k, goal).second)
      return absl::InvalidArgumentError(Quoted(name) + " needs one goal: maximize or minimize");
  }
  return goals;
}

absl::StatusOr<Aim> AimAt(const Chain& chain, size_t target, Goal goal, const std::string& label) {
  const ChainLink& link = chain[target];
  const InputSpace& inputs = link.alone->inputs();
  GPSERVE_ASSIGN_OR_RETURN(auto objective, link.alone->ObjectiveOf(goal, label));
  if (chain.size() == 1) return Aim{std::move(objective), &inputs, inputs.sample(), goal};
  if (link.runs.rows() == 0)
    return absl::FailedPreconditionError(
        "no training row had all the targets; add some runs that do");
  return Aim{std::move(objective), &inputs, link.runs, goal, std::nullopt, link.target};
}

// The results that meet all the conditions on one target. A class counts as 1, and the others as 0.
absl::StatusOr<Interval> RangeOf(const std::vector<Event::Condition>& conditions,
                                 const ChainLink& link) {
  if (link.alone->classes() != nullptr) {
    if (conditions.size() > 1)
      return absl::InvalidArgumentError("give only one requirement for the classes of " +
                                        Quoted(link.target));
    return conditions.front().at ? Interval{1, 1} : Interval{0, 0};
  }
  Interval range{-INFINITY, INFINITY};
  for (const Event::Condition& condition : conditions) {
    if (condition.below == condition.above)
      return absl::InvalidArgumentError("a requirement compares the number " + Quoted(link.target) +
                                        " by <, <=, > or >=");
    const double end =
        condition.at ? condition.value
                     : std::nextafter(condition.value, condition.above ? HUGE_VAL : -HUGE_VAL);
    if (condition.above) range.low = std::max(range.low, end);
    if (condition.below) range.high = std::min(range.high, end);
  }
  if (range.low < range.high) return range;
  return absl::InvalidArgumentError("no value of " + Quoted(link.target) +
                                    " meets all its requirements");
}

absl::Status AddRequirements(const Event& event, const Chain& chain, std::vector<Aim>& aims) {
  if (event.alternatives.size() > 1)
    return absl::InvalidArgumentError(
        "requirements must all be met, so join them by & and not by |");
  for (const size_t k : event.Targets()) {
    std::vector<Event::Condition> own = event.alternatives.front();
    std::erase_if(own, [&](const Event::Condition& condition) { return condition.target != k; });
    GPSERVE_ASSIGN_OR_RETURN(const Interval range, RangeOf(own, chain[k]));
    const Categories* classes = chain[k].alone->classes();
    const std::string label =
        classes != nullptr ? classes->labels()[static_cast<size_t>(own.front().value)] : "";
    GPSERVE_ASSIGN_OR_RETURN(Aim aim, AimAt(chain, k, Goal::kMaximize, label));
    aim.goal = Goal::kAuto;
    aim.required = range;
    aims.push_back(std::move(aim));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SuggestAnswer> JointModel::Suggest(const Table& candidates,
                                                  const SuggestQuery& query) const {
  return Guarded([&]() -> absl::StatusOr<SuggestAnswer> {
    GPSERVE_ASSIGN_OR_RETURN(const auto goals, GoalsOf(query, chain_));
    const auto is_of_classes = [&](const auto& goal) {
      return chain_[goal.first].alone->classes() != nullptr;
    };
    // The label is for the goals that are about classes. If there are none, it is refused.
    const bool has_classes = std::ranges::any_of(goals, is_of_classes);
    std::vector<Aim> aims;
    for (const auto& goal : goals) {
      const std::string label = is_of_classes(goal) || !has_classes ? query.label : "";
      GPSERVE_ASSIGN_OR_RETURN(aims.emplace_back(), AimAt(chain_, goal.first, goal.second, label));
    }
    if (!query.require.empty()) {
      GPSERVE_ASSIGN_OR_RETURN(const Event event, Event::Parse(query.require, chain_, reading_));
      GPSERVE_RETURN_IF_ERROR(AddRequirements(event, chain_, aims));
    }
    SuggestQuery own = query;
    own.goal = aims.front().goal;
    return SuggestFrom(aims, candidates, own);
  });
}

}  // namespace gpserve
