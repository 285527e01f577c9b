#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/data/record_reader.h"
#include "core/distribution/distribution.h"

// Corrections of a stack's answers, which are learned from rows that came after its fit.
namespace gpserve {

// Multiplies log probabilities by a slope, adds an offset to each, and normalises them.
struct ClassRecalibration {
  static ClassRecalibration Load(RecordReader saved, size_t classes);
  Record Save() const { return RecordOf("slope", slope, "offsets", offsets); }

  // It leaves alone a list that does not have one for each offset.
  void Apply(std::span<double> log_probabilities) const;
  // The same, and it moves the ends of their bands too: all the lower ones, and then the upper.
  void ApplyWithBand(std::span<double> log_probabilities, std::span<double> ends) const;

  double slope = 1;
  std::vector<double> offsets = {};
};

// A rising map of one row's standardised target. It takes `from` to `to`, and has the slope
// `spread` there. It bends on each side so that a wall stays where it is.
struct TargetMap {
  double operator()(double y) const;
  TargetMap Inverse() const { return {to, from, 1 / spread, walls}; }

  // The same map, for a target that is standardised in another way.
  TargetMap Converted(const TargetShape& own, const TargetShape& other) const;
  // The density of the mapped target. It is rounded as the shape says.
  std::shared_ptr<const Continuous> Apply(const Continuous& density,
                                          const TargetShape& shape) const;

  double from = 0;
  double to = 0;
  double spread = 1;
  Interval walls = {-INFINITY, INFINITY};
};

// Moves a numeric target's mean m to shift * exposure + slope * m, and multiplies its spread. Point
// masses stay where they are, and only their probabilities change.
struct Recalibration {
  // What its map needs to know of one row.
  struct Location {
    static Location Of(const Distribution& distribution, std::optional<double> exposure);

    double mean = 0;  // standardised, as the ends are, and without the masses
    Interval bounds = {-INFINITY, INFINITY};  // as stated
    Interval fences = bounds;  // those, or where the training rows plainly ended, as at 0
    double exposure = 1;
  };

  static Recalibration Load(RecordReader saved, size_t masses);
  Record Save() const {
    return RecordOf("shift", shift, "slope", slope, "spread", spread, "shares", shares, "fenced",
                    fenced);
  }

  TargetMap MapAt(const Location& location, const TargetShape& shape) const;
  void Apply(const Distribution& distribution, std::optional<double> exposure,
             absl::FunctionRef<void(const Distribution&)> visit) const;

  double shift = 0;
  double slope = 1;
  double spread = 1;
  ClassRecalibration shares = {};  // of each mass, and then of the rest
  bool fenced = true;  // whether the fences stay where they are, as the bounds always do
};

}  // namespace gpserve
