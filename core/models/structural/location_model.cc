#include "core/models/structural/location_model.h"

#include <algorithm>
#include <cmath>

#include "core/data/record_indices.h"
#include "core/math/special.h"
#include "core/models/experts/experts.h"
#include "core/stack/weighing.h"

namespace gpserve {
namespace {

// Tukey's lambda distribution with a lambda of 1/16 and a variance of 1. It is close to a normal,
// with the slightly longer tails that an estimated variance calls for, and it needs only square
// roots.
struct NearlyNormal {
  explicit NearlyNormal(double level) {
    constexpr double kSd = 1.63499;  // before it is standardised
    const auto root = [](double x) { return std::sqrt(std::sqrt(std::sqrt(std::sqrt(x)))); };
    level = std::clamp(level, 1e-15, 1 - 1e-15);
    const double below = root(level);
    const double above = root(1 - level);
    quantile = 16 * (below - above) / kSd;
    slope = ((below / level) + (above / (1 - level))) / kSd;
  }

  double quantile;
  double slope;  // in the level
};

}  // namespace

Residual Residual::Load(RecordReader saved, Index dimensions) {
  Residual residual;
  residual.selected = ReadIndices(saved, "heeded", dimensions);
  const auto read = [&](const char* name) {
    return Eigen::Map<const Eigen::RowVectorXf>(
        saved.Array<float>(name, residual.selected.size()).data(), std::ssize(residual.selected));
  };
  residual.low = read("low");
  residual.high = read("high");
  residual.estimator = Experts::Load(saved.Child("estimator"), std::ssize(residual.selected));
  return residual;
}

FloatMatrix Residual::Select(Features x) const {
  return x(Eigen::seqN(0, x.rows()), selected)
      .cwiseMax(low.replicate(x.rows(), 1))
      .cwiseMin(high.replicate(x.rows(), 1));
}

LocationModel::LocationModel(Parts parts) : parts_(std::move(parts)) {
  if (parts_.residual.selected.empty())
    plain_ = parts_.residual.estimator->Curves(FloatMatrix(1, 0), {}).front();
}

LocationModel::LocationModel(RecordReader saved, Index dimensions)
    : LocationModel({MeanFunction::Load(saved.Child("model"), dimensions),
                     OutputWarp::Load(saved.Child("warp")), saved.Positive("noise"),
                     saved.Positive("usual_variance"),
                     Residual::Load(saved.Child("residual"), dimensions), GroupNoise::Of(saved),
                     saved.Has("spread")
                         ? std::make_shared<Forest>(saved.Child("spread"), dimensions, 1)
                         : nullptr}) {}

Record LocationModel::Save() const {
  return RecordOf("law", std::string(kName), "model", parts_.model, "warp", parts_.warp, "noise",
                  parts_.noise, "usual_variance", parts_.usual_variance, "residual",
                  parts_.residual, "group_noise", parts_.group_noise.factors(), "spread",
                  parts_.spread);
}

Vector LocationModel::SpreadsAt(Features x) const {
  constexpr double kFarthest = 30;
  return parts_.spread ? Vector(parts_.spread->At(x)
                                    .col(0)
                                    .cwiseMin(kFarthest)
                                    .cwiseMax(-kFarthest)
                                    .array()
                                    .exp())
                       : Vector::Ones(x.rows());
}

// Doubt beyond the usual is added to the residual quantile by quantile. That gives the variance of
// their sum, and a shape that passes from the one's to the other's, far more cheaply than a
// convolution.
Curve LocationModel::Place(const Curve& residual, MeanAndVariance location, double noise_factor,
                           double spread, Support support) const {
  const double scale = spread * std::sqrt((noise_factor * parts_.noise) +
                                          std::min(location.variance, parts_.usual_variance));
  const double extra = std::max(location.variance - parts_.usual_variance, 0.0);
  const auto [mean, variance] = residual.Moments();
  const double own = Square(scale) * variance;
  const double of_residual = own / (own + extra) / std::sqrt(variance);
  const double of_doubt = extra / (own + extra);
  std::vector<double> z = residual.knots();
  std::vector<double> heights = residual.heights();
  for (size_t j = 0; j < z.size(); ++j) {
    const NearlyNormal doubt(residual.levels()[j]);
    z[j] = (of_residual * (z[j] - mean)) + (of_doubt * doubt.quantile);
    heights[j] /= of_residual + (of_doubt * doubt.slope * heights[j]);
  }
  std::vector<double> knots(z.size());
  parts_.warp.Restore(z, {location.mean + (scale * mean), std::sqrt(own + extra)}, knots, heights);
  return {std::move(knots), std::move(heights), /*tails=*/true, support};
}

std::vector<Curve> LocationModel::CurvesAround(const Marginals& f, const InputBlock& block,
                                               Support support) const {
  std::vector<Curve> residuals;
  if (!plain_) residuals = parts_.residual.estimator->Curves(parts_.residual.Select(block.x), {});
  const Vector spreads = SpreadsAt(block.x);
  std::vector<Curve> curves;
  for (Index i = 0; i < block.x.rows(); ++i) {
    std::vector<Curve> own;
    for (const double factor : parts_.group_noise.At(RowContextAt(block.row_contexts, i)))
      own.push_back(Place(plain_ ? *plain_ : residuals[static_cast<size_t>(i)],
                          {f.mean(i, 0), f.variance[i]}, factor, spreads[i], support));
    curves.push_back(own.size() == 1 ? std::move(own.front()) : Curve::Average(own));
  }
  return curves;
}

Densities LocationModel::Predict(const InputBlock& block, const TargetShape& shape) const {
  return DensitiesOf(
      CurvesAround(parts_.model.At(block.x, block.row_contexts), block, shape.support()), block,
      shape);
}

void LocationModel::LimitUpperTail(const TrainingSet& set, const Marginals& held_out,
                                   const NumericTarget& target) {
  constexpr Index kMostRows = 3000;
  constexpr double kFewestScales = 2;
  constexpr double kBearableErrors = 0.5;
  if (parts_.warp.knee == 0 || set.structure.censored) return;
  const TrainingSet rows = set.FirstRows(std::min(held_out.variance.size(), kMostRows));
  const Vector observed = target.y.head(rows.rows());
  for (double& scales = parts_.warp.scales_above; scales > kFewestScales;
       scales -= scales > 3 ? 1 : 0.5) {
    const std::vector<Curve> curves =
        CurvesAround(held_out, InputBlock::Of(rows), target.shape.support());
    const Vector means = Vector::NullaryExpr(
        rows.rows(), [&](Index i) { return curves[static_cast<size_t>(i)].Moments().mean; });
    if (!Gain(ScoredRows::Of(rows), means, observed).Exceeds(kBearableErrors)) return;
  }
}

std::vector<Loading> LocationModel::LoadingsAt(Features row, const RowContext& row_context,
                                               double group, const TargetShape& /*shape*/) const {
  // A residual that takes features may leave much less of the noise than there is in all.
  const double left = plain_ ? 1
                             : parts_.residual.estimator->Curves(parts_.residual.Select(row), {})
                                   .front()
                                   .Moments()
                                   .variance;
  const double noise = ToVector(parts_.group_noise.At(row_context)).mean() *
                       Square(SpreadsAt(row)[0]) * parts_.noise;
  return parts_.model.LoadingsAt(row, row_context, group, left * noise);
}

Densities LocationModel::Draw(Features row, const RowContext& row_context, Index count,
                              const TargetShape& shape) const {
  const Marginals f = parts_.model.At(row, {&row_context, 1});
  const std::span<const double> factors = parts_.group_noise.At(row_context);
  Random random(2);
  Densities densities;
  for (const Curve& residual :
       parts_.residual.estimator->CurveDraws(parts_.residual.Select(row), count, {})) {
    const double mean = f.mean(0, 0) + (std::sqrt(f.variance[0]) * random.Normal());
    // Where there is next to no noise, the draws would be spikes.
    densities.push_back(shape.Rounded(Place(residual, {mean, f.variance[0] / 100},
                                            factors[densities.size() % factors.size()],
                                            SpreadsAt(row)[0], shape.support())));
  }
  return densities;
}

}  // namespace gpserve
