#pragma once

#include <cmath>
#include <span>

#include "core/data/record_reader.h"
#include "core/distribution/target_shape.h"

namespace gpserve {

// Where a base density sits for one row, on the warped target.
struct Placement {
  double mean = 0;
  double scale = 1;
  double mean_sd = 0;  // the part of `scale` that is doubt about the mean
};

// u = (asinh((y - pivot) / knee) - centre) / scale: linear near the pivot and logarithmic far from
// it. Undone, it would give a Student-t no finite mean. So it is straight outside the range of the
// data, and for each row beyond a few scales from that row's mean.
struct OutputWarp {
  static constexpr double kCurvedScales = 5;
  double pivot = 0;
  double knee = 0;  // 0 for no warp at all
  double centre = 0;
  double scale = 1;
  Interval range = {};                  // of u in the data
  double scales_above = kCurvedScales;  // of the mean, up to which it is curved

  static OutputWarp Load(RecordReader saved);
  Record Save() const;

  // These two are the warp itself, without the straight ends.
  double operator()(double y) const {
    return knee == 0 ? y : (std::asinh((y - pivot) / knee) - centre) / scale;
  }
  double LogSlope(double y) const {
    return knee == 0 ? 0 : -std::log(std::hypot(y - pivot, knee) * scale);
  }

  double Inverse(double u) const {
    return knee == 0 ? u : pivot + (knee * std::sinh((u * scale) + centre));
  }

  // The number of scales by which y lies above the mean.
  double Standard(double y, const Placement& placement) const;

  // The inverse of Standard at each z. Divides each density by dy/dz.
  void Restore(std::span<const double> z, const Placement& placement, std::span<double> y,
               std::span<double> densities) const;

 private:
  Interval Curved(const Placement& placement) const;
};

}  // namespace gpserve
