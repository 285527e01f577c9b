#include "core/joint/event.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/api/limits.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

constexpr std::array<std::string_view, 7> kRelations = {"<", "<=", ">", ">=", "=", "==", "!="};

std::string_view TakeFirst(size_t count, std::string_view& text) {
  const std::string_view first = text.substr(0, count);
  text = Trimmed(text.substr(first.size()));
  return first;
}

// A name or a value. It is empty if there is none, or its quotes are not closed.
std::string TakeWord(std::string_view& text) {
  if (!text.starts_with('"'))
    return std::string(Trimmed(TakeFirst(text.find_first_of("<>=!&|"), text)));
  const size_t end = text.find('"', 1);
  return end == std::string_view::npos ? ""
                                       : std::string(TakeFirst(end + 1, text).substr(1, end - 1));
}

absl::StatusOr<double> ValueOf(const std::string& text, const ChainLink& link,
                               const Reading& reading) {
  if (const Categories* classes = link.alone->classes()) {
    GPSERVE_ASSIGN_OR_RETURN(const Index index, FindClass(*classes, text));
    return static_cast<double>(index);
  }
  // It is typed, whatever the training file's decimal mark and marks of missing cells were.
  Reading own = reading.Only({link.target});
  own.na.clear();
  const auto read = own.Apply(
      *Table::Create({{.name = link.target, .text = {text}}}, 0, {.decimal_mark = "."}), 0);
  const auto numbers = read.ok() ? Numbers::Of(read->columns().front()) : read.status();
  if (numbers.ok() && std::isfinite(numbers->values().front())) return numbers->values().front();
  return absl::InvalidArgumentError(
      Quoted(link.target) + " cannot be compared with " + Quoted(text) +
      "; give a number, written as that column's cells are, such as 0.5, 0.5% or 2024-01-31");
}

}  // namespace

absl::StatusOr<Event> Event::Parse(std::string_view text, const Chain& chain,
                                   const Reading& reading) {
  absl::Status malformed = absl::InvalidArgumentError(
      Quoted(text) +
      " is not a condition; compare a target with a value by <, <=, >, >=, = or !=, and join "
      "comparisons by & or |, as in \"a > 5 & b = yes\"");
  Event event{{{}}};
  text = Trimmed(text);
  for (size_t count = 1;; ++count) {
    GPSERVE_RETURN_IF_ERROR(CheckLimit("comparisons", count, limits::kComparisons));
    const std::string name = TakeWord(text);
    const std::string_view relation = TakeFirst(text.find_first_not_of("<>=!"), text);
    const std::string value = TakeWord(text);
    const std::string_view joint = TakeFirst(text.find_first_not_of("&|"), text);
    const bool is_last = joint.empty() && text.empty();
    if (name.empty() || value.empty() || std::ranges::count(kRelations, relation) == 0 ||
        !(is_last || joint == "&" || joint == "|"))
      return malformed;

    Condition condition{.below = relation[0] == '<' || relation == "!=",
                        .at = relation.ends_with('=') && relation != "!=",
                        .above = relation[0] == '>' || relation == "!="};
    GPSERVE_ASSIGN_OR_RETURN(condition.target, FindTarget(chain, name));
    const ChainLink& link = chain[condition.target];
    if (link.alone->classes() != nullptr && condition.below != condition.above)
      return absl::InvalidArgumentError(
          Quoted(link.target) + " holds classes, which have no order; compare it by = or !=");
    GPSERVE_ASSIGN_OR_RETURN(condition.value, ValueOf(value, link, reading));
    event.alternatives.back().push_back(condition);
    if (is_last) return event;
    if (joint == "|") event.alternatives.emplace_back();
  }
}

std::set<size_t> Event::Targets() const {
  std::set<size_t> targets;
  for (const auto& conditions : alternatives) {
    for (const Condition& condition : conditions) targets.insert(condition.target);
  }
  return targets;
}

bool Event::Holds(const Vector& values) const {
  const auto holds = [&](const Condition& condition) {
    const double y = values[static_cast<Index>(condition.target)];
    if (y == condition.value) return condition.at;
    return y < condition.value ? condition.below : condition.above;
  };
  return std::ranges::any_of(
      alternatives, [&](const auto& conditions) { return std::ranges::all_of(conditions, holds); });
}

// The values that the target is compared with cut it into points and the stretches between them,
// on each of which the event holds or does not.
double Event::Probability(Vector values, size_t target, const Univariate& distribution) const {
  std::set<double> cuts;
  for (const auto& conditions : alternatives) {
    for (const Condition& condition : conditions) {
      if (condition.target == target) cuts.insert(condition.value);
    }
  }
  double probability = 0;
  double passed = 0;
  const auto add = [&](double y, double cdf) {
    values[static_cast<Index>(target)] = y;
    if (cdf > passed && Holds(values)) probability += cdf - passed;
    passed = std::max(passed, cdf);
  };
  for (const double cut : cuts) {
    const auto [below, up_to] = distribution.CdfAround(cut);
    add(std::nextafter(cut, -HUGE_VAL), below);
    add(cut, up_to);
  }
  add(INFINITY, 1);
  return std::min(probability, 1.0);
}

}  // namespace gpserve
