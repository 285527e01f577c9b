#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "core/joint/chain.h"
#include "core/reading/reading.h"

namespace gpserve {

// A statement about the targets of a chain, such as "CO > 5 & NOX > 80".
struct Event {
  struct Condition {
    size_t target = 0;
    double value = 0;  // or the index of a class
    // Whether it holds below the value, at it and above it.
    bool below = false;
    bool at = false;
    bool above = false;
  };

  // `reading` says how the values of each target are written.
  static absl::StatusOr<Event> Parse(std::string_view text, const Chain& chain,
                                     const Reading& reading);

  std::set<size_t> Targets() const;
  bool Holds(const Vector& values) const;
  // That it holds, if one target has this distribution and the others have these values.
  double Probability(Vector values, size_t target, const Univariate& distribution) const;

  // It holds if all the conditions of any one of these do.
  std::vector<std::vector<Condition>> alternatives;
};

}  // namespace gpserve
