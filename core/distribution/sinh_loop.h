#pragma once

#include <span>

#include "core/distribution/target_shape.h"

namespace gpserve {

// y = pivot + knee sinh(start + rate z), which goes straight on where the angle leaves `curved`.
struct SinhOfZ {
  double pivot = 0;
  double knee = 0;
  double start = 0;
  double rate = 0;
  Interval curved = {};
};

// Writes y at each z, and divides each density by dy/dz.
void ApplySinh(const SinhOfZ& map, std::span<const double> z, std::span<double> y,
               std::span<double> densities);

}  // namespace gpserve
