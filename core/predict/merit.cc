#include "core/predict/merit.h"

#include <cmath>

namespace gpserve {
namespace {

// A few runs may have shown a smoother function than there is, and plain expected improvement then
// refines one local optimum for ever. So the function is given a chance of being several times less
// certain, which falls as runs are added. That takes over once there is next to nothing to gain.
double HedgedGain(const ParetoFront& front, Assessment run, Index runs) {
  constexpr double kWidening = 4;
  constexpr double kChanceAtOneRun = 0.3;
  const double plain = front.ExpectedGain(run);
  for (Prospect& prospect : run.prospects) prospect.sd *= kWidening;
  return std::lerp(plain, front.ExpectedGain(run), kChanceAtOneRun / static_cast<double>(runs));
}

}  // namespace

double Merit::Of(const Assessment& run) const {
  constexpr double kOptimism = 2;  // in standard deviations
  if (front) return HedgedGain(*front, run, aims[0].runs.rows()) * run.Chance(aims);
  if (rule != Rule::kAuto) return At(run, kOptimism);
  double nats = 0;
  for (size_t k = 0; k < aims.size() && !aims[k].required; ++k)
    nats += static_cast<double>(aims[k].objective->functions()) *
            std::log1p(run.prospects[k].signal) / 2;
  return nats * run.Chance(aims);
}

double Merit::At(const Assessment& run, double z) const {
  return (aims[0].direction() * run.prospects[0].mean) + (z * run.prospects[0].sd);
}

double Merit::Score(const Assessment& run, double merit) const {
  if (front) return front->ExpectedGain(run) * run.Chance(aims);
  return rule == Rule::kAuto ? merit : aims[0].objective->Value(aims[0].direction() * merit);
}

}  // namespace gpserve
