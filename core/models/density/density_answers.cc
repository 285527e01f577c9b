#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/joint/copula.h"
#include "core/math/special.h"
#include "core/models/density/density_band.h"
#include "core/models/density/density_model.h"
#include "core/predict/objective.h"
#include "core/predict/query_checks.h"

namespace gpserve {
namespace {

void AddPoint(double y, double log_density, double cdf, DensityValues& values) {
  values.y.push_back(y);
  values.log_density.push_back(log_density);
  values.density.push_back(std::exp(log_density));
  values.cdf.push_back(cdf);
}

// The mean of a very skewed posterior can lie outside its central interval.
void AddEnds(Interval ends, DensityValues& values) {
  values.density_low.push_back(std::min(ends.low, values.density.back()));
  values.density_high.push_back(std::max(ends.high, values.density.back()));
}

// A regression's function as it is served: each row's by its own distribution, with the GP's
// correlations.
class ServedFunction final : public LatentFunction {
 public:
  ServedFunction(const DensityModel& model, const ConditionalDistribution& gp)
      : model_(model), shape_(gp.shape), gp_(*gp.estimator->latent_function()) {}

  const TargetShape& shape() const { return shape_; }

  std::vector<MeanAndVariance> Latent(const InputBlock& block, Variance kind) const override {
    std::vector<MeanAndVariance> all;
    ForEachRun(block, [&](size_t /*first*/, const InputBlock& run) {
      const auto* member = model_.parts().stack.MembersFor(run.row_context(0).kind).front();
      const TargetShape& own = member->model.shape;
      const double ratio = own.scale / shape_.scale;
      const auto latent = member->Seeing(
          run, [&](const InputBlock& seen) { return member->model.estimator->Latent(seen, kind); });
      RecordReader::Require(latent.size() == run.rows(), "law");
      for (const auto& [mean, variance] : latent)
        all.push_back({shape_.Standardise(own.centre) + (ratio * mean), Square(ratio) * variance});
    });
    if (const std::optional<Recalibration>& own = model_.parts().recalibration) {
      for (auto& [mean, variance] : all) {
        mean = shape_.Standardise(own->shift + (own->slope * shape_.Restore(mean)));
        variance *= Square(own->spread);
      }
    }
    return all;
  }
  double Noise() const override {
    return gp_.Noise() * Square(model_.parts().recalibration.value_or(Recalibration()).spread);
  }
  const Member& mode() const override { return gp_.mode(); }

 private:
  const DensityModel& model_;
  const TargetShape& shape_;
  const LatentFunction& gp_;
};

// Gathers what a query asks about each row's distribution, and nothing else.
class DensityAnswers {
 public:
  DensityAnswers(const DensityModel& model, const Table& rows, const DensityQuery& query)
      : model_(model),
        shape_(model.parts().stack.baseline().shape),
        query_(query),
        copula_(model, rows, query) {}

  absl::StatusOr<DensityAnswer> About(const Table& rows) && {
    const size_t count = RowsAskedAbout(rows, query_.y.size());
    GPSERVE_RETURN_IF_ERROR(CheckQuery(query_, count));
    const InputSpace& inputs = model_.parts().inputs;
    std::optional<ServedFunction> function;
    if (const ConditionalDistribution* gp = model_.GpRegression()) function.emplace(model_, *gp);
    if ((query_.latent || query_.function_draws > 0) && !function) {
      return absl::FailedPreconditionError(
          inputs.monotone().empty()
              ? "only a regression has a latent function; fit the model with the task regress"
              : "a model with monotone columns has no latent function; ask for its mean");
    }
    for (const double level : query_.quantiles) {
      answer_.quantiles.push_back({.level = level});
      answer_.quantiles.back().value.reserve(count);
    }
    for (const double value : shape_.masses) answer_.masses.push_back({.value = value});

    const auto add = [&](const InputBlock& block) {
      if (query_.latent) AddLatent(block, *function);
      model_.ForEachRow(block, [&](size_t i, const Distribution& each) { AddRow(block, i, each); });
    };
    GPSERVE_ASSIGN_OR_RETURN(answer_.unseen_categories,
                             inputs.ForEachBlock(rows, count, query_.first_row, add));
    if (query_.function_draws > 0) {
      GPSERVE_ASSIGN_OR_RETURN(
          answer_.function_draws,
          DrawFunctions(*function, inputs, function->shape(), rows, count, query_));
    }
    return std::move(answer_);
  }

 private:
  void AddLatent(const InputBlock& block, const ServedFunction& function) {
    // The variance that the distributions use, so that the two differ by the noise alone.
    for (const auto& [mean, variance] : function.Latent(block, Variance::kEstimated)) {
      answer_.latent_mean.push_back(function.shape().Restore(mean));
      answer_.latent_sd.push_back(function.shape().scale * std::sqrt(variance));
    }
  }

  void AddRow(const InputBlock& block, size_t i, const Distribution& distribution) {
    Supervisor::Checkpoint();
    if (query_.novelty) answer_.novelty.push_back(block.novelty[i]);
    AddSummaries(distribution);
    if (query_.samples > 0) AddSamples(copula_.LevelsOf(block, i), distribution);
    // Without predictors, one band serves every row.
    if (query_.band > 0 && !(band_ && DensityBand::IsPlain(block)))
      band_.emplace(model_, block.Rows(i, 1), query_.band);
    if (!query_.y.empty()) AddObserved(query_.y[block.first + i], distribution);
    if (query_.grid.empty() && query_.grid_points == 0) return;
    DensityValues& values = answer_.curves.emplace_back();
    for (const double y :
         query_.grid.empty() ? distribution.Grid(query_.grid_points) : query_.grid) {
      AddPoint(y, distribution.LogDensity(y), distribution.Cdf(y), values);
      if (query_.band == 0) continue;
      Supervisor::Checkpoint();
      AddEnds(band_->At(y, distribution.shape(), /*as_mass=*/false), values);
    }
  }

  void AddSummaries(const Distribution& distribution) {
    if (query_.moments) {
      const auto [mean, variance] = distribution.StandardisedMoments();
      answer_.mean.push_back(distribution.shape().Restore(mean));
      answer_.sd.push_back(distribution.shape().scale * std::sqrt(variance));
    }
    for (auto& [level, value] : answer_.quantiles) value.push_back(distribution.Quantile(level));
    for (auto& [value, probability] : answer_.masses)
      probability.push_back(distribution.Probability(value));
  }

  void AddSamples(std::vector<double> levels, const Distribution& distribution) {
    for (size_t k = 0; double& sample : answer_.samples.emplace_back(std::move(levels))) {
      if (++k % 4096 == 0) Supervisor::Checkpoint();
      sample = distribution.Quantile(sample);
    }
  }

  void AddObserved(double y, const Distribution& distribution) {
    DensityValues& values = answer_.at_y;
    const bool missing = std::isnan(y);
    const std::ptrdiff_t mass = distribution.shape().MassAt(y);
    AddPoint(y, missing ? y : distribution.LogScore(y), missing ? y : distribution.Cdf(y), values);
    // A distribution of counts gives a mass its probability as it does any other value.
    values.is_mass.push_back(mass >= 0 || (distribution.shape().discrete && shape_.MassAt(y) >= 0));
    if (query_.anomaly) values.anomaly.push_back(missing ? y : distribution.Anomaly(y));
    if (query_.band == 0) return;
    if (missing) return AddEnds({y, y}, values);
    AddEnds(band_->At(y, distribution.shape(), /*as_mass=*/mass >= 0), values);
  }

  const DensityModel& model_;
  const TargetShape& shape_;
  const DensityQuery& query_;
  Copula copula_;
  std::optional<DensityBand> band_;  // of the current row
  DensityAnswer answer_;
};

}  // namespace

absl::StatusOr<DensityAnswer> DensityModel::ConditionalDensity(const Table& rows,
                                                               const DensityQuery& query) const {
  return Guarded([&] { return DensityAnswers(*this, rows, query.OrUsual()).About(rows); });
}

}  // namespace gpserve
