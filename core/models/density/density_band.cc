#include "core/models/density/density_band.h"

#include <algorithm>
#include <cmath>

#include "core/math/balanced_normals.h"

namespace gpserve {

DensityBand::DensityBand(const DensityModel& model, const InputBlock& row, double mass)
    : mass_(mass) {
  constexpr double kMostDraws = 1024;
  constexpr double kDrawsBeyond = 6;
  const double wanted = IsPlain(row) ? kMostDraws : std::min(kDrawsBeyond / (1 - mass), kMostDraws);
  const Index count = kBalancedDraws * static_cast<Index>(std::ceil(wanted / kBalancedDraws));
  const RowKind kind = row.row_context(0).kind;
  for (const auto* member : model.parts().stack.MembersFor(kind)) {
    Part& part = parts_.emplace_back(member->weight(kind));
    member->Seeing(row, [&](const InputBlock& seen) {
      member->model.ForEachRow(seen, [&](size_t /*row*/, const Distribution& own) {
        part.shape = own.shape();
        part.log_shares.assign(own.log_shares().begin(), own.log_shares().end());
      });
      part.draws = member->model.Draws(seen, count);
      if (member->model.shares) part.ends_of_masses = member->model.BandOfMasses(seen, mass);
    });
  }
  if (model.parts().recalibration) Recalibrate(model, row);
}

// Every draw takes the map of the served distribution, so that the band moves with it.
void DensityBand::Recalibrate(const DensityModel& model, const InputBlock& row) {
  const Recalibration& recalibration = *model.parts().recalibration;
  model.ForEachAsFitted(row, [&](size_t /*row*/, const Distribution& served) {
    const TargetMap map = recalibration.MapAt(
        Recalibration::Location::Of(served, model.ExposureOf(row.row_context(0))), served.shape());
    for (Part& part : parts_) {
      const TargetMap own = map.Converted(served.shape(), part.shape);
      for (auto& draw : part.draws) draw = own.Apply(*draw, part.shape);
      // A mass that is served as a cell of the lattice has no share to correct.
      if (served.log_shares().size() != part.log_shares.size()) continue;
      recalibration.shares.ApplyWithBand(part.log_shares, SpanOf(part.ends_of_masses));
    }
  });
}

Interval DensityBand::OfDensity(const Part& part, double y) const {
  std::vector<double> logs;
  logs.reserve(part.draws.size());
  for (const auto& draw : part.draws) {
    const double log_density = Distribution(part.shape, *draw, part.log_shares).LogDensity(y);
    if (!std::isnan(log_density)) logs.push_back(log_density);
  }
  if (logs.empty()) return {NAN, NAN};
  std::ranges::sort(logs);
  const auto quantile = [&](double level) {
    const auto count = static_cast<double>(logs.size());
    const double place = std::clamp((level * count) - 0.5, 0.0, count - 1);
    const auto at = [&](double index) { return std::exp(logs[static_cast<size_t>(index)]); };
    return std::lerp(at(std::floor(place)), at(std::ceil(place)), place - std::floor(place));
  };
  return {quantile((1 - mass_) / 2), quantile((1 + mass_) / 2)};
}

Interval DensityBand::At(double y, const TargetShape& served, bool as_mass) const {
  Interval sum;
  for (const Part& part : parts_) {
    // Beside a member of counts, a mass is one more cell of width 1.
    const std::ptrdiff_t mass = as_mass || served.MassAt(y) < 0 ? part.shape.MassAt(y) : -1;
    const Interval own = mass < 0
                             ? OfDensity(part, y)
                             : Interval{part.ends_of_masses(0, mass), part.ends_of_masses(1, mass)};
    sum = {sum.low + (part.weight * own.low), sum.high + (part.weight * own.high)};
  }
  return sum;
}

}  // namespace gpserve
