#pragma once

#include <cstdint>
#include <vector>

#include "core/data/occasion.h"

namespace gpserve {

// What a feature has to do with the times and the units of the rows.
enum class Role : uint8_t {
  kPlain,
  kTrend,       // the time itself
  kCycle,       // its phase
  kOfUnit,      // it is constant within units, and takes so many values that it could name them
  kUnitEffect,  // it was learned from the targets of the row's own unit
};

// How the rows of a training set depend on each other, and how they were observed.
struct Structure {
  bool timed = false;
  std::vector<double> periods = {};  // of the time
  Index units = 0;
  bool exposed = false;
  bool censored = false;
  // Both are empty if nothing above is set.
  std::vector<Occasion> occasions = {};  // of each row
  std::vector<Role> roles = {};          // of each feature

  // Whether the units are the series of a panel, such as its shops, of which no new ones are
  // expected.
  bool panel = false;

  bool ties_rows() const { return timed || units > 0; }
  bool empty() const { return !ties_rows() && !exposed && !censored; }
  bool expects_new_units() const { return units > 0 && !panel; }
  const Occasion& OfRow(Index row) const { return OccasionAt(occasions, row); }
  Role OfFeature(Index feature) const {
    return feature < std::ssize(roles) ? roles[static_cast<size_t>(feature)] : Role::kPlain;
  }

  Structure WithRows(const std::vector<Index>& kept) const {
    return {timed, periods, units, exposed, censored, Chosen(occasions, kept), roles, panel};
  }
  Structure WithFeatures(const std::vector<Index>& kept) const {
    Structure narrow{timed, periods, units, exposed, censored, occasions, {}, panel};
    for (const Index j : kept) narrow.roles.push_back(OfFeature(j));
    return narrow;
  }
  // That of the same rows, were they independent and equally exposed.
  Structure Untied() const {
    return {.censored = censored, .occasions = censored ? occasions : std::vector<Occasion>()};
  }

 private:
  static std::vector<Occasion> Chosen(const std::vector<Occasion>& all,
                                      const std::vector<Index>& kept) {
    std::vector<Occasion> chosen(all.empty() ? 0 : kept.size());
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = all[static_cast<size_t>(kept[i])];
    return chosen;
  }
};

}  // namespace gpserve
