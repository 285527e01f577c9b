#include "core/models/density/conditional_distribution.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/distribution/truncated.h"
#include "core/math/balanced_normals.h"
#include "core/models/density/monotone_density.h"
#include "core/models/experts/experts.h"
#include "core/models/latent_gp/latent_gp.h"
#include "core/models/regression/heavy_tailed.h"
#include "core/models/regression/regression.h"
#include "core/models/structural/counts.h"
#include "core/models/structural/location_model.h"
#include "core/models/structural/structural_regression.h"
#include "core/models/structural/successes.h"

namespace gpserve {
namespace {

// Its one density is worked out once.
class Unconditional final : public DensityEstimator {
 public:
  static constexpr const char* kName = "baseline";

  Unconditional(std::shared_ptr<const DensityEstimator> estimator, const TargetShape& shape)
      : estimator_(std::move(estimator)),
        density_(estimator_->Predict(InputBlock::Of(FloatMatrix(1, 0)), shape).front()) {}

  Densities Predict(const InputBlock& block, const TargetShape& /*shape*/) const override {
    return {block.rows(), density_};
  }
  Densities Draw(Features /*row*/, const RowContext& /*row_context*/, Index count,
                 const TargetShape& shape) const override {
    return estimator_->Draw(FloatMatrix(1, 0), {}, count, shape);
  }
  std::vector<MeanAndVariance> Latent(const InputBlock& block, Variance kind) const override {
    return estimator_->Latent(block.WithFeatures({}), kind);
  }
  const LatentFunction* latent_function() const override { return estimator_->latent_function(); }
  Record Save() const override {
    return RecordOf("law", std::string(kName), "estimator", estimator_);
  }

 private:
  std::shared_ptr<const DensityEstimator> estimator_;
  std::shared_ptr<const Continuous> density_;
};

std::shared_ptr<const DensityEstimator> LoadInnermost(RecordReader saved, Index dimensions) {
  const std::string& name = saved.Text("law");
  if (name == Regression::kName) return std::make_shared<Regression>(saved, dimensions);
  if (name == LatentGp::kName) return std::make_shared<LatentGp>(saved, dimensions);
  if (name == LocationModel::kName) return std::make_shared<LocationModel>(saved, dimensions);
  if (name == Counts::kName) return std::make_shared<Counts>(saved, dimensions);
  if (name == Successes::kName) return std::make_shared<Successes>(saved, dimensions);
  if (name == StructuralRegression::kName)
    return std::make_shared<StructuralRegression>(saved, dimensions);
  return Experts::Load(saved, dimensions);
}

std::shared_ptr<const DensityEstimator> LoadEstimator(RecordReader saved, Index dimensions,
                                                      const TargetShape& shape) {
  const std::string& name = saved.Text("law");
  if (name == Unconditional::kName)
    return IgnoringFeatures(LoadInnermost(saved.Child("estimator"), 0), shape);
  if (name == MonotoneDensity::kName) return std::make_shared<MonotoneDensity>(saved, dimensions);
  if (name == HeavyTailed::kName)
    return std::make_shared<HeavyTailed>(LoadInnermost(saved.Child("estimator"), dimensions),
                                         saved.Positive("degrees"));
  return LoadInnermost(saved, dimensions);
}

}  // namespace

std::shared_ptr<const DensityEstimator> IgnoringFeatures(
    std::shared_ptr<const DensityEstimator> baseline, const TargetShape& shape) {
  return std::make_shared<Unconditional>(std::move(baseline), shape);
}

ConditionalDistribution ConditionalDistribution::Load(RecordReader saved, Index dimensions) {
  ConditionalDistribution conditional{TargetShape::Load(saved.Child("shape")), std::nullopt,
                                      nullptr};
  conditional.extrapolation = Extrapolation::Load(saved, dimensions);
  conditional.forecast = ForecastCorrection::Load(saved, 1);
  if (saved.Has("rate")) {
    conditional.rate = {saved.Child("rate").Positive("usual_exposure"),
                        saved.Child("rate").Positive("factor")};
    ++dimensions;
  }
  if (saved.Has("correction"))
    conditional.correction = MeanCorrection::Load(saved.Child("correction"));
  conditional.estimator = LoadEstimator(saved.Child("law"), dimensions, conditional.shape);
  RecordReader::Require(conditional.estimator->latent_function() == nullptr ||
                            (conditional.shape.masses.empty() && !conditional.rate),
                        "masses");
  if (!conditional.shape.masses.empty()) {
    conditional.shares = Classifier::Load(saved.Child("shares"), dimensions);
    RecordReader::Require(conditional.shares->classes() == std::ssize(conditional.shape.masses) + 1,
                          "shares");
  }
  conditional.heaps = Heaps::Load(saved, conditional.shape);
  return conditional;
}

Record ConditionalDistribution::Save() const {
  return RecordOf("shape", shape, "shares", shares, "law", estimator, "rate", rate, "correction",
                  correction.means.empty() ? nullptr : &correction, "extrapolation",
                  extrapolation.empty() ? nullptr : &extrapolation, "forecast",
                  forecast.empty() ? nullptr : &forecast, "heaps", heaps.all);
}

InputBlock ConditionalDistribution::WithRate(InputBlock block) const {
  if (!rate) return block;
  const Index last = block.x.cols();
  block.x.conservativeResize(Eigen::NoChange, last + 1);
  for (Index i = 0; i < block.x.rows(); ++i)
    block.x(i, last) = rate->FeatureOf(RowContextAt(block.row_contexts, i));
  return block;
}

void ConditionalDistribution::ForEachAsFitted(const InputBlock& block, Visitor visit) const {
  const Densities rest = estimator->Predict(block, shape);
  Matrix log_shares = shares ? shares->LogProbabilities(block) : Matrix();
  const auto classes = static_cast<size_t>(log_shares.cols());
  for (size_t i = 0; i < block.rows(); ++i) {
    const std::span<double> own = SpanOf(log_shares).subspan(i * classes, classes);
    correction.Apply(Distribution(shape, *heaps.Take(Truncated(rest[i], shape), shape, own), own),
                     [&](const Distribution& corrected) { visit(i, corrected); });
  }
}

void ConditionalDistribution::ForEachAtEdge(const InputBlock& block, Visitor visit) const {
  if (!rate) return ForEachAsFitted(block, visit);
  const InputBlock own = WithRate(block);
  InputBlock usual = own;
  usual.x.rightCols(1).setZero();
  std::vector<double> rates(block.rows());
  ForEachAsFitted(
      usual, [&](size_t i, const Distribution& each) { rates[i] = rate->factor * each.Mean(); });
  ForEachAsFitted(own, [&](size_t i, const Distribution& each) {
    const double ratio = rates[i] / each.Mean();
    const TargetShape scaled = shape.Scaled(block.row_context(i).exposure *
                                            (ratio > 0 && std::isfinite(ratio) ? ratio : 1));
    visit(i, Distribution(scaled, each.rest(), each.log_shares()));
  });
}

void ConditionalDistribution::ForEachRow(const InputBlock& block, Visitor visit) const {
  const std::optional<InputBlock> edge = extrapolation.AtEdge(block);
  ForEachAtEdge(edge ? *edge : block, [&](size_t i, const Distribution& each) {
    const auto map =
        edge || forecast.Changes(block.row_context(i)) ? MapBeyond(block, i, each) : std::nullopt;
    if (!map) return visit(i, each);
    visit(i, Distribution(each.shape(), *map->Apply(each.rest(), each.shape()), each.log_shares()));
  });
}

Vector ConditionalDistribution::Scores(const InputBlock& block, const Vector& targets) const {
  return ScoresIfWidened(block, targets, std::array{1.0});
}

Densities ConditionalDistribution::Draws(const InputBlock& row, Index count) const {
  const InputBlock edge = extrapolation.AtEdge(row).value_or(row);
  const FloatMatrix completions = WithRate(edge).x;
  std::vector<double> unused_shares(shape.masses.size() + 1);
  Densities draws;
  for (Index j = 0; j < completions.rows(); ++j) {
    const Densities more =
        estimator->Draw(completions.middleRows(j, 1), row.row_context(0), count, shape);
    for (const auto& draw : more)
      draws.push_back(heaps.Take(Truncated(draw, shape), shape, unused_shares));
  }
  if (edge.x == row.x && !forecast.Changes(row.row_context(0))) return draws;
  ForEachAtEdge(edge, [&](size_t /*row*/, const Distribution& each) {
    const std::optional<TargetMap> map = MapBeyond(row, 0, each);
    for (size_t k = 0; map && k < draws.size(); ++k) draws[k] = map->Apply(*draws[k], each.shape());
  });
  return draws;
}

Matrix ConditionalDistribution::BandOfMasses(const InputBlock& row, double mass) const {
  constexpr Index kDraws = 4 * kBalancedDraws;
  const InputBlock own = WithRate(row);
  Matrix band = shares->Band(own, mass);
  if (heaps.all.empty()) return band;
  const Matrix served = shares->LogProbabilities(own);
  std::vector<std::vector<WeightedValue>> drawn(heaps.all.size());
  for (const auto& draw : estimator->Draw(own.Means(), row.row_context(0), kDraws, shape)) {
    Matrix log_shares = served;
    heaps.Take(Truncated(draw, shape), shape, SpanOf(log_shares));
    for (size_t k = 0; k < drawn.size(); ++k) {
      const double share = std::exp(SpanOf(log_shares)[heaps.all[k].mass]);
      drawn[k].push_back({std::isnan(share) ? 0 : share, 1});
    }
  }
  for (size_t k = 0; k < drawn.size() && !drawn[k].empty(); ++k) {
    const Sample sample(std::move(drawn[k]));
    band.col(static_cast<Index>(heaps.all[k].mass)) << sample.Quantile((1 - mass) / 2),
        sample.Quantile((1 + mass) / 2);
  }
  return band;
}

}  // namespace gpserve
