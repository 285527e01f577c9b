#pragma once

#include <span>
#include <vector>

#include "core/insight/sample_design.h"

namespace gpserve {

// Something of the training rows, and the same of the new ones.
template <typename T>
struct ThenAndNow {
  T then = {};
  T now = {};
};

// A number for each row of both samples.
using Variate = ThenAndNow<Vector>;

// What the tests see of a column, from its cells as a ColumnProfile keeps them.
struct ColumnVariates {
  static ColumnVariates Of(std::span<const float> then, std::span<const float> now,
                           bool categorical);

  Variate blank;
  // For numbers, their normal scores among the training cells and the sizes of those, which show
  // location and spread. For categories, indicators of the commonest.
  std::vector<Variate> values = {};
};

// Tests of a sample of the new rows against one of the training rows. The rows of either may depend
// on each other.
class TwoSamples {
 public:
  struct Sample {
    SampleDesign design;
    bool ordered;   // whether rows that are near each other may be alike
    double copies;  // the share of its pairs of observations that are
  };
  TwoSamples(Sample then, Sample now);

  // The mean correlation between the rows of each table. That of the new rows is the greater of
  // what they show, and what training rows would have at their times and in their groups.
  ThenAndNow<double> Dependence(const Variate& variate) const;
  // The same for something that is constant within groups.
  ThenAndNow<double> DependenceOfGroups() const;

  // The p-value of a t-test of normal scores.
  double ChanceOfMeans(const Variate& scores, ThenAndNow<double> dependence) const;

  struct Change {
    size_t first;  // among the columns
    size_t second;
    double size;     // of the change in a correlation
    double p_value;  // allowing for the number of pairs
  };
  // The pairs of columns whose correlation has changed by more than `least`.
  std::vector<Change> ChangedPairs(const std::vector<std::vector<Variate>>& columns,
                                   double least) const;

 private:
  double ChanceOfCorrelations(const Variate& u, const Variate& v) const;

  Sample then_;
  Sample now_;
  double unmatched_;
};

// The likelihood-ratio test of two histograms, whose last bins are for blanks. The rows depend on
// each other in one way in being blank, and in another in their values.
double ChanceOfHistograms(const Variate& counts, ThenAndNow<double> of_blanks,
                          ThenAndNow<double> of_values);

}  // namespace gpserve
