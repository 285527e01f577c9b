#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "core/math/linear_algebra.h"
#include "core/math/matrix.h"
#include "core/math/special.h"
#include "core/train/trainer.h"

namespace gpserve {
namespace {

constexpr Index kAnchorsPerWeight = 8;
constexpr Index kProbesPerWeight = 6;
constexpr Index kProbesAtOnce = 64;
constexpr double kLongestMove = 1.2;
constexpr double kLongestStray = 0.5;
constexpr double kLeastSoftness = 1e-12;
constexpr double kLeastWeight = 0.1;
constexpr double kRidge = 0.003;
// These are shares of the probes. Far fewer real rows lie as far out as the remotest.
constexpr double kAlwaysRemote = 0.01;
constexpr double kHandover = 0.03;
constexpr double kFringe = 0.06;

// Calls visit(row, correlations with the anchors) for each row.
template <typename Visit>
void ForCorrelations(const Expansion& gp, Features x, Job& job, const Visit& visit) {
  const BasisTerms<double> terms(gp.covariance, gp.anchors);
  ForBlocks(job, x.rows(), kProbesAtOnce, [&](Index first, Index count) {
    Matrix correlations(count, Padded(gp.anchors.rows()));
    terms.Correlate(x.middleRows(first, count), correlations);
    for (Index i = 0; i < count; ++i) visit(first + i, correlations.row(i).head(gp.anchors.rows()));
  });
}

// The variance is unusually low at the training rows themselves. So half the probes are rows moved
// by about the gap between two of their neighbours, which leaves them where a new row might be. The
// others are what someone might ask out of curiosity: a row with one column from another row, a row
// pushed away from another, and one drawn towards another, across any gap between them.
FloatMatrix Probes(const Expansion& gp, const TrainingSet& set, Index count, FitContext context) {
  const Vector draws = Vector::NullaryExpr(count, [&] { return context.random.Uniform(); });
  FloatMatrix probes = set.First(count);
  ForCorrelations(gp, set.First(count), context.job, [&](Index i, RowView correlations) {
    auto probe = probes.row(i);
    const auto other = set.x.row(set.rows() - 1 - i);
    if (i % 6 == 0) {
      const std::vector<size_t>& columns = set.column_of_feature;
      const size_t column = columns[static_cast<size_t>(i / 6) % columns.size()];
      for (Index j = 0; const size_t own : columns) {
        if (own == column) probe[j] = other[j];
        ++j;
      }
    } else if (i % 6 <= 2) {
      probe += (i % 6 == 1 ? kLongestStray : -kLongestStray) * draws[i] * (probe - other);
    } else {
      std::array<Index, 3> nearest{};
      for (Index& anchor : nearest) {
        correlations.maxCoeff(&anchor);
        correlations[anchor] = -1;
      }
      probe += kLongestMove * draws[i] * (gp.anchors.row(nearest[1]) - gp.anchors.row(nearest[2]));
    }
  });
  return probes;
}

struct RidgeFit {
  Vector coefficients;
  Vector left_out;  // the prediction for each row without itself
};

// The first `free` coefficients have next to no penalty.
RidgeFit Ridge(const Matrix& features, const Vector& target, const Vector& scale, Index free) {
  Matrix scaled = scale.asDiagonal() * features;
  Matrix gram = Matrix::Zero(features.cols(), features.cols());
  AddGram<double>(scaled, gram);
  Vector penalties = Vector::Constant(gram.rows(), kRidge * scale.cwiseAbs2().mean());
  penalties.head(free) *= 1e-2;
  gram.diagonal() += penalties;
  const Matrix root = InverseCholesky(gram);
  const Vector coefficients =
      LowerTransposeTimes(root, root * (scaled.transpose() * scale.cwiseProduct(target)));
  TimesLowerTranspose<double>(root, scaled);
  const Eigen::ArrayXd kept = 1 - scaled.rowwise().squaredNorm().array();
  return {coefficients, target.array() - ((target - (features * coefficients)).array() / kept)};
}

// Decides how far from the anchors the estimate holds, and returns false if that is not far enough.
// A few bad probes in a gap or at an edge would be lost in the mean over all of them.
bool SetReach(const Vector& nearness, const Vector& errors, double tolerance,
              VarianceEstimate& estimate) {
  const std::vector<Index> order = OrderOf(-nearness);
  const Vector sorted = nearness(order);
  const Vector squares = errors(order).cwiseAbs2();
  const auto probes = [&](double share) {
    return std::lround(share * static_cast<double>(nearness.size()));
  };
  const Index fringe = probes(kFringe);
  Index trusted = probes(0.5);
  while (trusted < probes(1 - kAlwaysRemote) &&
         squares.segment(trusted + 1 - fringe, fringe).mean() <= 2 * Square(tolerance)) {
    ++trusted;
  }
  estimate.remote = sorted[trusted - 1];
  estimate.near = sorted[trusted - probes(kHandover)];
  // If many probes lie beyond the reach of every anchor, nothing tells a remote row from them.
  return trusted > probes(0.5) && squares.head(trusted).mean() <= Square(tolerance) &&
         estimate.remote < estimate.near - 1e-4;
}

std::optional<VarianceEstimate> Estimate(const Expansion& gp, const Predictor& exact,
                                         const TrainingSet& set, const Vector& noises,
                                         double tolerance, FitContext context) {
  const Index smooth = gp.anchors.rows() / kAnchorsPerWeight;
  const Index count = kProbesPerWeight * smooth;
  const FloatMatrix probes = Probes(gp, set, count, context);
  Vector variance(count);
  ForBlocks(context.job, count, kProbesAtOnce, [&](Index first, Index height) {
    variance.segment(first, height) = exact.At(probes.middleRows(first, height)).variance;
  });

  Vector gaps(std::min(count, 2 * kProbesAtOnce));
  ForCorrelations(gp, probes.topRows(gaps.size()), context.job,
                  [&](Index i, RowView correlations) { gaps[i] = 1 - correlations.maxCoeff(); });
  std::ranges::sort(gaps);
  VarianceEstimate estimate{.weights = {},
                            .softness = std::max(gaps[gaps.size() / 2], kLeastSoftness)};

  // The features are 1, the closeness, and a basis on the first anchors.
  constexpr Index kLeading = 1 + std::tuple_size_v<Closeness>;
  const Basis basis(gp.covariance.Normalised(), gp.anchors.topRows(smooth), gp.arithmetic);
  Matrix features = Matrix::Ones(count, kLeading + smooth);
  ForCorrelations(gp, probes, context.job, [&](Index i, RowView correlations) {
    std::ranges::copy(ClosenessOf<double>(SpanOf(correlations), estimate.softness),
                      &features(i, 1));
    features.row(i).tail(smooth) = correlations.head(smooth);
  });
  TimesLowerTranspose<double>(basis.whiten(), features.rightCols(smooth));

  // A probe has as much weight as its variance has in the sum with the noise.
  const Eigen::ArrayXd noise = noises.head(count);
  const Eigen::ArrayXd total = variance.array() + noise;
  const auto [coefficients, left_out] = Ridge(
      features, variance.array().log(), (variance.array() / total).max(kLeastWeight), kLeading);
  const Vector errors = ((left_out.array().exp() + noise) / total).log();
  if (!SetReach(features.col(1 + kNearness), errors, tolerance, estimate)) return std::nullopt;

  estimate.intercept = coefficients[0];
  std::copy_n(&coefficients[1], estimate.slopes.size(), estimate.slopes.begin());
  estimate.weights.setZero(gp.covariance.trend_terms() + smooth);
  estimate.weights.tail(smooth) = LowerTransposeTimes(basis.whiten(), coefficients.tail(smooth));
  return estimate;
}

}  // namespace

std::shared_ptr<const Predictor> ServingForm(const Expansion& expansion, const TrainingSet& set,
                                             const Vector& noise, const GpRecipe& recipe,
                                             FitContext context) {
  std::shared_ptr<Predictor> predictor = Predictor::Of(expansion);
  if (expansion.anchors.rows() > recipe.most_exact_variance) {
    if (auto estimate =
            Estimate(expansion, *predictor, set, noise, recipe.variance_tolerance, context)) {
      predictor->Use(*std::move(estimate));
    }
  }
  return predictor;
}

}  // namespace gpserve
