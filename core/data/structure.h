#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/data/row_context.h"

namespace gpserve {

// What a feature has to do with the times and the groups of the rows.
enum class Role : uint8_t {
  kPlain,
  kTrend,        // the time itself
  kCycle,        // its phase
  kOfGroup,      // it is constant within groups, and takes so many values that it could name them
  kGroupEffect,  // it was learned from the targets of the row's own group
};

// Some values of a list that is empty, or else has one for each row.
template <typename T>
std::vector<T> Chosen(const std::vector<T>& all, const std::vector<Index>& kept) {
  std::vector<T> chosen(all.empty() ? 0 : kept.size());
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = all[static_cast<size_t>(kept[i])];
  return chosen;
}

// How the rows of a training set depend on each other, and how they were observed.
struct Structure {
  bool timed = false;
  std::vector<double> periods = {};  // of the time
  Index groups = 0;
  bool exposed = false;
  bool censored = false;
  // Both are empty if nothing above is set.
  std::vector<RowContext> row_contexts = {};  // of each row
  std::vector<Role> roles = {};               // of each feature

  // Whether the groups are the series of a panel, such as its shops, of which no new ones are
  // expected.
  bool panel = false;
  // Whether the time is one that goes on, and no measurement with a cycle; and whether the table
  // was in its order.
  bool expects_later = false;
  bool in_time_order = false;

  bool ties_rows() const { return timed || groups > 0; }
  bool empty() const { return !ties_rows() && !exposed && !censored; }
  bool expects_new_groups() const { return groups > 0 && !panel; }
  bool Has(Role role) const { return std::ranges::count(roles, role) > 0; }
  const RowContext& OfRow(Index row) const { return RowContextAt(row_contexts, row); }
  Role OfFeature(Index feature) const {
    return feature < std::ssize(roles) ? roles[static_cast<size_t>(feature)] : Role::kPlain;
  }

  Structure WithRows(const std::vector<Index>& kept) const {
    return {timed, periods, groups,        exposed,      censored, Chosen(row_contexts, kept),
            roles, panel,   expects_later, in_time_order};
  }
  Structure WithFeatures(const std::vector<Index>& kept) const {
    Structure narrow = *this;
    narrow.roles.clear();
    for (const Index j : kept) narrow.roles.push_back(OfFeature(j));
    return narrow;
  }
  // That of the same rows, were they independent and equally exposed.
  Structure Untied() const {
    return {.censored = censored,
            .row_contexts = censored ? row_contexts : std::vector<RowContext>()};
  }
};

}  // namespace gpserve
