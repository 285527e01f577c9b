#include "core/models/density/monotone_density.h"

#include <algorithm>
#include <cmath>

#include "core/data/record_indices.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

// The exponential stops this short of a wall, and a far gentler slope takes the map on, so that
// distinct latent values stay distinct in double precision.
constexpr double kMargin = 1e-6;
constexpr double kLatentsInMargin = 1e3;

// A value nearer than this to a wall stands for any that is.
constexpr double kWallCell = 1e-3;

// A curve that has been through SoftWalls, and is then rounded if its target is.
class WalledDensity final : public Continuous {
 public:
  WalledDensity(Curve curve, const TargetShape& shape)
      : rounded_(shape.Rounded(std::move(curve))),
        walls_{shape.support().low.at, shape.support().high.at},
        lattice_(StandardLattice(shape)) {}

  double Cdf(double y) const override { return rounded_->Cdf(y); }
  double Quantile(double level) const override { return rounded_->Quantile(level); }
  double LowerDensityShare(double y) const override { return rounded_->LowerDensityShare(y); }
  const Curve* curve() const override { return rounded_->curve(); }

  // The map never reaches a wall, but a value may lie on one, or beyond one that was only guessed.
  double LogDensity(double y) const override {
    constexpr double kLogLeak = -14;
    const double room = std::min(y - walls_.low, walls_.high - y);
    if (room < -kMargin) return kLogLeak - (2 * std::log1p(-room));
    if (lattice_.step > 0 || !(room < kWallCell)) return rounded_->LogDensity(y);
    const double low = y - walls_.low < kWallCell ? walls_.low : walls_.high - kWallCell;
    return curve()->LogMeanDensity(low, low + kWallCell);
  }

  MeanAndVariance Moments() const override {
    if (lattice_.step == 0) return rounded_->Moments();
    const double mean = RoundedMoment(*curve(), lattice_, {-INFINITY, INFINITY});
    const double half = lattice_.step / 2;
    return {std::min(std::max(mean, walls_.low + half), walls_.high - half),
            rounded_->Moments().variance};
  }

 private:
  std::shared_ptr<const Continuous> rounded_;
  Interval walls_;
  Lattice lattice_;
};

// A regression's residual, as a curve that can be mapped.
Curve CurveOfNormal(MeanAndVariance moments) {
  constexpr int kKnotsEachSide = 80;
  constexpr double kKnotGap = 0.075;  // in standard deviations
  std::vector<double> knots;
  std::vector<double> heights;
  for (int k = -kKnotsEachSide; k <= kKnotsEachSide; ++k) {
    knots.push_back(moments.mean + (k * kKnotGap * std::sqrt(moments.variance)));
    heights.push_back(std::exp(NormalLogPdf(k * kKnotGap)));
  }
  return {std::move(knots), std::move(heights), /*tails=*/true};
}

MonotoneDensity::Parts ReadMonotoneParts(RecordReader saved, Index dimensions) {
  std::vector<Index> free = ReadIndices(saved, "free", dimensions);
  auto residual = ConditionalDistribution::Load(saved.Child("residual"), std::ssize(free));
  RecordReader::Require(!residual.rate, "rate");
  return {MonotoneScore::Load(saved.Child("score"), dimensions), std::move(free),
          std::move(residual), saved.Positive("knee")};
}

}  // namespace

SoftWalls::SoftWalls(const TargetShape& shape, double its_knee)
    : walls{shape.support().low.at + kMargin, shape.support().high.at - kMargin}, knee(its_knee) {}

double SoftWalls::ToTarget(double latent) const {
  const double above =
      std::isinf(walls.low) ? latent : walls.low + (knee * LogAdd(0, (latent - walls.low) / knee));
  const double excess = std::isinf(walls.high) ? 0 : knee * LogAdd(0, (latent - walls.high) / knee);
  return above - excess + (kMargin * latent / (kLatentsInMargin + std::abs(latent)));
}

double SoftWalls::ToLatent(double y) const {
  const auto pull = [&](double room) {
    return knee * std::log(-std::expm1(-std::max(room, kWallCell / 2) / knee));
  };
  return y + pull(y - walls.low) - pull(walls.high - y);
}

double SoftWalls::LogSlope(double y) const {
  const auto slope = [&](double room) {
    return 1 / std::expm1(std::max(room, kWallCell / 2) / knee);
  };
  return std::log1p(slope(y - walls.low) + slope(walls.high - y));
}

MonotoneDensity::MonotoneDensity(RecordReader saved, Index dimensions)
    : parts_(ReadMonotoneParts(saved, dimensions)) {}

Record MonotoneDensity::Save() const {
  return RecordOf("law", std::string(kName), "score", parts_.score, "free",
                  IndicesToSave(parts_.free), "residual", parts_.residual, "knee", parts_.knee);
}

double MonotoneDensity::VarianceOverCompletions(Features completions) const {
  if (completions.rows() == 1) return 0;
  // The first is taken off before the mean, so that a known value leaves exactly 0.
  FloatMatrix x = completions.rowwise() - completions.row(0);
  x.rowwise() -= x.colwise().mean().eval();
  for (const Index j : parts_.free) x.col(j) = completions.col(j);
  return ColumnVariances(parts_.score.At(x))[0];
}

std::shared_ptr<const Continuous> MonotoneDensity::Place(const Continuous& residual,
                                                         MeanAndVariance score,
                                                         const TargetShape& shape) const {
  const TargetShape& units = parts_.residual.shape;
  const MeanAndVariance own = residual.Moments();
  const double mean = score.mean + units.Restore(own.mean);
  const double scale = std::sqrt(Square(units.scale) + (score.variance / own.variance));
  const SoftWalls map(shape, parts_.knee);
  if (residual.curve() == nullptr && std::isinf(map.walls.low) && std::isinf(map.walls.high))
    return std::make_shared<Normal>(MeanAndVariance{mean, Square(scale) * own.variance});

  const Curve curve = residual.curve() == nullptr ? CurveOfNormal(own) : *residual.curve();
  // The tails beyond the knots keep one length, or their far quantiles could move backwards.
  const auto to_target = [&](double z) {
    const double within = std::clamp(z, curve.knots().front(), curve.knots().back());
    const bool walled = std::isfinite(z < within ? map.walls.low : map.walls.high);
    return map.ToTarget(mean + (scale * (within - own.mean))) +
           ((walled ? kMargin / kLatentsInMargin : scale) * (z - within));
  };
  return std::make_shared<WalledDensity>(curve.Mapped(to_target), shape);
}

Densities MonotoneDensity::Predict(const InputBlock& block, const TargetShape& shape) const {
  const Vector scores = parts_.score.At(block.x);
  Densities densities =
      parts_.residual.estimator->Predict(block.WithFeatures(parts_.free), parts_.residual.shape);
  for (size_t i = 0; i < block.rows(); ++i)
    densities[i] = Place(*densities[i],
                         {scores.segment(block.start(i), block.count(i)).mean(),
                          VarianceOverCompletions(block.completions(i))},
                         shape);
  return densities;
}

Densities MonotoneDensity::Draw(Features row, const RowContext& row_context, Index count,
                                const TargetShape& shape) const {
  Densities draws = parts_.residual.estimator->Draw(InputBlock::Of(row).WithFeatures(parts_.free).x,
                                                    row_context, count, parts_.residual.shape);
  const double score = parts_.score.At(row)[0];
  const double sd = std::sqrt(parts_.score.Variance(row)[0]);
  Random random(0);
  for (auto& draw : draws) draw = Place(*draw, {score + (sd * random.Normal()), 0}, shape);
  return draws;
}

std::vector<Loading> MonotoneDensity::LoadingsAt(Features row, const RowContext& row_context,
                                                 double group, const TargetShape& /*shape*/) const {
  return parts_.residual.estimator->LoadingsAt(InputBlock::Of(row).WithFeatures(parts_.free).x,
                                               row_context, group, parts_.residual.shape);
}

}  // namespace gpserve
