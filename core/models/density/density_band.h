#pragma once

#include <vector>

#include "core/models/density/density_model.h"

namespace gpserve {

// Central credible intervals of one row's density. Members that were fitted to the same rows err
// together, so the ends of theirs are averaged.
class DensityBand {
 public:
  // It borrows the model.
  DensityBand(const DensityModel& model, const InputBlock& row, double mass);

  static bool IsPlain(const InputBlock& block) {
    return block.x.cols() == 0 && block.row_contexts.empty();
  }

  // Of the density at y, or of its probability if it is taken as one of the served shape's masses.
  Interval At(double y, const TargetShape& served, bool as_mass) const;

 private:
  struct Part {
    double weight = 1;
    TargetShape shape = {};
    std::vector<double> log_shares = {};
    Densities draws = {};
    Matrix ends_of_masses = {};
  };

  void Recalibrate(const DensityModel& model, const InputBlock& row);
  Interval OfDensity(const Part& part, double y) const;

  double mass_;
  std::vector<Part> parts_;
};

}  // namespace gpserve
