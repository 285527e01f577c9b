#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <variant>
#include <vector>

#include "tests/core/synthetic.h"

// Messy tables with a known truth, and how a fit fares on fresh rows of them.
namespace gpserve::messy {

using Columns = std::vector<Column>;

// A value of the target, and its log loss under the true distribution.
struct Draw {
  double value = 0;
  double loss = 0;
};

Draw Normal(double mean, double sd, Random& random);
Draw Bernoulli(double probability, Random& random);
Draw Poisson(double mean, Random& random);
Draw Binomial(int trials, double probability, Random& random);

double Logistic(double logit);
double Uniform(double low, double high, Random& random);
double Whole(int low, int high, Random& random);  // both ends are included
double Rounded(double value, int decimals);

struct Cell {
  std::string column;
  std::variant<double, std::string> value;
};

struct Observation {
  std::vector<Cell> cells;
  Draw y;
};

struct Sample {
  Columns columns;  // the last is the target, "y"
  double true_loss = 0;
};

Sample Tabulate(size_t rows, uint64_t seed,
                const std::function<Observation(size_t row, Random& random)>& observe);

// The same table with these rows, which may repeat.
Columns WithRows(Columns columns, const std::vector<size_t>& rows);

std::vector<double> LogScores(const Fitted& fitted, const Columns& rows);
double Loss(const Fitted& fitted, const Columns& rows);

inline constexpr double kUnchecked = std::numeric_limits<double>::infinity();

struct Limits {
  double loss = 0;
  double optimism = 0.15;        // by which the held-out loss may be better than the real one
  double coverage_error = 0.06;  // of the 90% intervals, if the target is a number
};

// A sentence for each limit that is broken on the fresh rows, and one if the model answers
// otherwise once it has been saved and loaded.
std::vector<std::string> Faults(const Fitted& fitted, const Columns& fresh, const Limits& limits);

// How a default fit fares on a table with many kinds of mess in combination.
struct Outcome {
  std::string description;
  bool grouped = false;  // and scored on new groups
  bool timed = false;    // and scored on later rows
  bool real_repeats = false;
  bool real_far_values = false;
  size_t clusters = 0;  // independent ones: groups, times, or else rows
  bool continuous = false;
  // On fresh rows.
  double loss = 0;
  double baseline_loss = 0;
  double coverage = 0;  // of the 90% intervals

  double claimed_loss = 0;
  double standard_error = 0;  // of the claim less the loss, if the claim were honest

  double harm() const { return loss - baseline_loss; }
  bool overclaims() const { return loss - claimed_loss > 0.05 + (2 * standard_error); }
  bool has_judged_intervals() const { return continuous && clusters >= 200; }
  bool covers() const { return coverage >= 0.85 && coverage <= 0.95; }
  bool fails() const {
    return harm() > 0.05 || overclaims() || (has_judged_intervals() && !covers());
  }
};

// A table has from 20 to 20,000 rows and from 1 to 2,000 columns, within `most_cells`.
Outcome Try(uint64_t seed, double most_cells);

}  // namespace gpserve::messy
