#pragma once

#include <cstdint>
#include <string>

#include "tests/core/synthetic.h"

// Seeded tables with a known truth and many kinds of mess in combination, and how a default fit
// fares on each.
namespace gpserve::messy {

struct Outcome {
  std::string description;
  size_t rows = 0;
  bool continuous = false;
  // On fresh rows.
  double loss = 0;
  double baseline_loss = 0;
  double coverage = 0;  // of the 90% intervals

  double claimed_loss = 0;
  double standard_error = 0;  // of the claim less the loss, if the claim were honest

  double harm() const { return loss - baseline_loss; }
  bool overclaims() const { return loss - claimed_loss > 0.05 + (2 * standard_error); }
  bool has_judged_intervals() const { return continuous && rows >= 200; }
  bool covers() const { return coverage >= 0.85 && coverage <= 0.95; }
};

// A table has from 20 to 20,000 rows and from 1 to 2,000 columns, within `most_cells`.
Outcome Try(uint64_t seed, double most_cells);

}  // namespace gpserve::messy
