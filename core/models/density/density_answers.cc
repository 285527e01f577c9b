#include "core/models/density/density_answers.h"

#include <algorithm>
#include <cmath>

#include "core/math/random.h"

namespace gpserve {
namespace {

constexpr Index kBandDraws = 200;
constexpr Index kPlainBandDraws = 1000;  // these serve every row

void AddPoint(double y, double log_density, double cdf, DensityValues& values) {
  values.y.push_back(y);
  values.log_density.push_back(log_density);
  values.density.push_back(std::exp(log_density));
  values.cdf.push_back(cdf);
}

// The mean of a very skewed posterior can lie outside its central interval.
void AddEnds(double low, double high, DensityValues& values) {
  values.density_low.push_back(std::min(low, values.density.back()));
  values.density_high.push_back(std::max(high, values.density.back()));
}

}  // namespace

DensityAnswers::DensityAnswers(const DensityModel& model, const DensityQuery& query, size_t rows)
    : model_(model), query_(query) {
  for (const double level : query.quantiles) {
    answer_.quantiles.push_back({.level = level});
    answer_.quantiles.back().value.reserve(rows);
  }
  for (const double value : model.parts().shape.masses) answer_.masses.push_back({.value = value});
}

void DensityAnswers::Add(const InputBlock& block) {
  model_.ForEachRow(
      block, [&](size_t i, const Distribution& distribution) { AddRow(block, i, distribution); });
}

void DensityAnswers::AddWithLatent(const InputBlock& block, const LatentFunction& function) {
  const TargetShape& shape = model_.parts().shape;
  for (size_t i = 0; const auto& [mean, variance] : function.Latent(block, Variance::kExact)) {
    answer_.latent_mean.push_back(shape.Restore(mean));
    answer_.latent_sd.push_back(shape.scale * std::sqrt(variance));
    AddRow(block, i++, Distribution(shape, Normal({mean, variance + function.Noise()}), {}));
  }
}

void DensityAnswers::AddRow(const InputBlock& block, size_t i, const Distribution& distribution) {
  if (query_.novelty) answer_.novelty.push_back(block.novelty[i]);
  AddSummaries(block.first + i, distribution);
  if (query_.band > 0) DrawForBand(block.completions(i));
  if (!query_.y.empty()) AddObserved(query_.y[block.first + i], distribution, block.completions(i));
  if (!query_.grid.empty() || query_.grid_points > 0) AddCurve(distribution);
}

void DensityAnswers::AddSummaries(size_t row, const Distribution& distribution) {
  if (query_.moments) {
    const auto [mean, variance] = distribution.StandardisedMoments();
    answer_.mean.push_back(model_.parts().shape.Restore(mean));
    answer_.sd.push_back(model_.parts().shape.scale * std::sqrt(variance));
  }
  for (Quantile& quantile : answer_.quantiles) {
    quantile.value.push_back(distribution.Quantile(quantile.level));
  }
  for (size_t k = 0; k < answer_.masses.size(); ++k) {
    answer_.masses[k].probability.push_back(distribution.Mass(k));
  }
  if (query_.samples > 0) {
    Random random(query_.seed, query_.first_row + row);
    for (double& sample : answer_.samples.emplace_back(query_.samples)) {
      sample = distribution.Quantile(random.Uniform());
    }
  }
}

void DensityAnswers::AddObserved(double y, const Distribution& distribution, Features completions) {
  DensityValues& values = answer_.at_y;
  const bool missing = std::isnan(y);
  const std::ptrdiff_t mass = model_.parts().shape.MassAt(y);
  AddPoint(y, missing ? y : distribution.LogScore(y), missing ? y : distribution.Cdf(y), values);
  values.is_mass.push_back(mass >= 0);
  if (query_.anomaly) values.anomaly.push_back(missing ? y : distribution.Anomaly(y));
  if (query_.band == 0) return;
  if (missing) {
    AddEnds(y, y, values);
  } else if (mass >= 0) {
    const Matrix ends = model_.parts().shares->Band(completions, query_.band);
    AddEnds(ends(0, mass), ends(1, mass), values);
  } else {
    AddBand(y, distribution, values);
  }
}

void DensityAnswers::AddCurve(const Distribution& distribution) {
  DensityValues& values = answer_.curves.emplace_back();
  for (const double y : query_.grid.empty() ? distribution.Grid(query_.grid_points) : query_.grid) {
    AddPoint(y, distribution.LogDensity(y), distribution.Cdf(y), values);
    if (query_.band > 0) AddBand(y, distribution, values);
  }
}

void DensityAnswers::DrawForBand(Features completions) {
  const bool plain = completions.cols() == 0;
  if (plain && !draws_.empty()) return;
  draws_.clear();
  const Index each = (plain ? kPlainBandDraws : kBandDraws) / completions.rows();
  for (Index j = 0; j < completions.rows(); ++j) {
    const Densities more =
        model_.parts().estimator->Draw(completions.middleRows(j, 1), each, model_.parts().shape);
    draws_.insert(draws_.end(), more.begin(), more.end());
  }
}

void DensityAnswers::AddBand(double y, const Distribution& distribution,
                             DensityValues& values) const {
  std::vector<double> log_densities;
  log_densities.reserve(draws_.size());
  for (const auto& draw : draws_) {
    const double log_density = distribution.WithRest(*draw).LogDensity(y);
    if (!std::isnan(log_density)) log_densities.push_back(log_density);
  }
  const auto quantile = [&](double level) -> double {
    if (log_densities.empty()) return NAN;
    const auto place =
        log_densities.begin() +
        static_cast<std::ptrdiff_t>(level * static_cast<double>(log_densities.size() - 1));
    std::ranges::nth_element(log_densities, place);
    return std::exp(*place);
  };
  AddEnds(quantile((1 - query_.band) / 2), quantile((1 + query_.band) / 2), values);
}

}  // namespace gpserve
