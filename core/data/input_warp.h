#pragma once

#include <optional>
#include <vector>

#include "core/api/options.h"
#include "core/data/record_reader.h"
#include "core/data/sample.h"

namespace gpserve {

// Maps a numeric predictor to a feature of about unit spread. Outside the training range it goes on
// linearly, so that far stays far; a distribution function alone stays within [-1, 1].
class InputWarp {
 public:
  // `given` must include the column's two extremes, and they must differ. Without `inputs`,
  // it only centres and scales, however heavy the tails.
  InputWarp(const Sample& given, std::optional<Inputs> inputs);
  explicit InputWarp(RecordReader saved);
  Record Save() const;

  struct Warped {
    double feature = 0;
    double excess = 0;  // how far x lies outside the training range, in standard deviations
  };
  Warped At(double x) const;
  double operator()(double x) const { return At(x).feature; }

  // The feature of the nearest value within the training range.
  double Within(double x) const;

 private:
  Sample Unfolded(const Sample& sample, std::optional<Inputs> inputs);
  double Unfold(double x) const;
  double Standardise(double x) const;

  double Bend(double z) const;
  double OutsideUnit() const;

  double decades_from_ = 0;  // if positive, the column is first made logarithmic beyond this size
  double centre_ = 0;
  double scale_ = 1;
  double low_ = 0;  // the training range, standardised
  double high_ = 0;
  bool heavy_tailed_ = false;
  double power_ = 1;           // of the Yeo-Johnson transform
  std::vector<double> knots_;  // of the distribution function, if that is the warp
  double bent_centre_ = 0;
  double bent_scale_ = 1;
};

}  // namespace gpserve
