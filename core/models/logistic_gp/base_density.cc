#include "core/models/logistic_gp/base_density.h"

#include <algorithm>
#include <cmath>

#include "core/distribution/grid.h"

namespace gpserve {

BaseDensity BaseDensity::Load(RecordReader saved, Index dimensions) {
  BaseDensity base{.warp = OutputWarp::Load(saved.Child("warp")),
                   .fixed = {saved.Number("mean"), saved.Positive("scale")}};
  if (saved.Has("centre")) {
    base.mean = Predictor::Load(saved.Child("centre"), dimensions);
    base.log_noise = Predictor::Load(saved.Child("log_noise"), dimensions);
    base.noise_level = saved.Positive("noise_level");
    RecordReader::Require(base.mean->outputs() == 1 && base.log_noise->outputs() == 1, "weights");
  }
  return base;
}

Record BaseDensity::Save() const {
  Record record;
  AddChild(record, "warp", warp.Save());
  PutNumber(record, "mean", fixed.mean);
  PutNumber(record, "scale", fixed.scale);
  if (mean) {
    AddChild(record, "centre", mean->Save());
    AddChild(record, "log_noise", log_noise->Save());
    PutNumber(record, "noise_level", noise_level);
  }
  return record;
}

double BaseDensity::LogDensity(Base family, double y, const Placement& placement) const {
  return BaseLogPdf(family, (warp(y) - placement.mean) / placement.scale) -
         std::log(placement.scale) + warp.LogSlope(y);
}

Placement BaseDensity::Combine(double centre, double variance, double log_relative_noise,
                               Support support) const {
  if (std::isfinite(support.low.at)) centre = std::max(centre, warp(support.low.at));
  if (std::isfinite(support.high.at)) centre = std::min(centre, warp(support.high.at));
  const double noise = noise_level * std::exp(log_relative_noise);
  return {centre, fixed.scale * std::sqrt(noise + variance), fixed.scale * std::sqrt(variance)};
}

std::vector<Placement> BaseDensity::Place(Features x, Support support, Variance kind) const {
  std::vector<Placement> placements(static_cast<size_t>(x.rows()), fixed);
  if (!mean) return placements;
  const auto [means, variance] = mean->At(x, kind);
  const Matrix noises = log_noise->At(x).values;
  for (Index i = 0; Placement & placement : placements) {
    placement = Combine(means(i, 0), variance[i], noises(i, 0), support);
    ++i;
  }
  return placements;
}

}  // namespace gpserve
