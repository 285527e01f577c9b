#include "core/fit/serving_form.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/math/linear_algebra.h"

namespace gpserve {
namespace {

constexpr Index kFewAnchors = 256;  // for which the exact variance is cheap
constexpr Index kAnchorsPerWeight = 8;
constexpr Index kProbesPerWeight = 6;
constexpr Index kBlock = 64;
constexpr double kLongestMove = 1.2;
constexpr double kLeastSoftness = 1e-12;
constexpr double kRidge = 0.003;
constexpr double kLongestStray = 0.5;
// The exact variance starts to take over at the first of these shares of the probes, the remotest,
// and has done so at the second. Far fewer real rows lie that far out.
constexpr double kNearShare = 0.04;
constexpr double kRemoteShare = 0.01;
constexpr double kLeastHandover = 1e-4;

// Calls visit(row, correlations with the anchors) for each row.
template <typename Visit>
void ForCorrelations(const Expansion& gp, Features x, Job& job, const Visit& visit) {
  const Terms<double> terms(gp.covariance, gp.anchors);
  ForBlocks(job, x.rows(), kBlock, [&](Index first, Index count) {
    Matrix correlations(count, Padded(gp.anchors.rows()));
    terms.Correlate(x.middleRows(first, count), correlations);
    for (Index i = 0; i < count; ++i) visit(first + i, correlations.row(i).head(gp.anchors.rows()));
  });
}

// The variance is unusually low at the training rows themselves. So most probes are rows moved by
// about the gap between two of their neighbours, which leaves them where a new row might be. The
// others are what someone might ask out of curiosity: a row with one column from another row, and a
// row pushed outwards.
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
    } else if (i % 6 == 1) {
      probe += kLongestStray * draws[i] * (probe - other);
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

double Quantile(Vector values, double level) {
  const auto place = static_cast<Index>(level * static_cast<double>(values.size()));
  std::ranges::nth_element(values, values.begin() + place);
  return values[place];
}

struct Regression {
  Vector coefficients;
  double error = 0;  // the weighted root mean square to expect on new rows
};

// The first `free` coefficients have next to no penalty.
Regression Ridge(const Matrix& features, const Vector& target, const Vector& scale, Index free) {
  const Matrix scaled = scale.asDiagonal() * features;
  Matrix gram = Matrix::Zero(features.cols(), features.cols());
  AddGram<double>(scaled, gram);
  Vector penalties = Vector::Constant(gram.rows(), kRidge * scale.cwiseAbs2().mean());
  penalties.head(free) *= 1e-2;
  gram.diagonal() += penalties;
  const Matrix root = InverseCholesky(gram);
  const Vector coefficients =
      LowerTransposeTimes(root, root * (scaled.transpose() * scale.cwiseProduct(target)));
  // Generalised cross-validation.
  const auto rows = static_cast<double>(features.rows());
  const double freedom =
      static_cast<double>(gram.rows()) - root.colwise().squaredNorm().dot(penalties);
  const double misfit = scale.cwiseProduct(target - (features * coefficients)).norm();
  return {coefficients, misfit / std::sqrt(rows) / (1 - (freedom / rows))};
}

std::optional<VarianceEstimate> Estimate(const Expansion& gp, const Predictor& exact,
                                         const TrainingSet& set, const VarianceUse& use,
                                         FitContext context) {
  const Index smooth = gp.anchors.rows() / kAnchorsPerWeight;
  const Index count = kProbesPerWeight * smooth;
  const FloatMatrix probes = Probes(gp, set, count, context);
  Vector variance(count);
  ForBlocks(context.job, count, kBlock, [&](Index first, Index height) {
    variance.segment(first, height) = exact.At(probes.middleRows(first, height)).variance;
  });

  Vector gaps(std::min(count, 2 * kBlock));
  ForCorrelations(gp, probes.topRows(gaps.size()), context.job,
                  [&](Index i, RowView correlations) { gaps[i] = 1 - correlations.maxCoeff(); });
  VarianceEstimate estimate{.weights = {},
                            .softness = std::max(Quantile(gaps, 0.5), kLeastSoftness)};

  // The features are 1, the closeness, and a basis on the first anchors.
  constexpr Index kLeading = 1 + std::tuple_size_v<Closeness>;
  const Basis basis({gp.covariance.profile, gp.covariance.inverse_lengths},
                    gp.anchors.topRows(smooth), gp.arithmetic);
  Matrix features = Matrix::Ones(count, kLeading + smooth);
  ForCorrelations(gp, probes, context.job, [&](Index i, RowView correlations) {
    std::ranges::copy(ClosenessOf<double>(SpanOf(correlations), estimate.softness),
                      &features(i, 1));
    features.row(i).tail(smooth) = correlations.head(smooth);
  });
  TimesLowerTranspose<double>(basis.whiten(), features.rightCols(smooth));

  const Vector nearness = features.col(kLeading - 1);
  estimate.near = Quantile(nearness, kNearShare);
  estimate.remote = Quantile(nearness, kRemoteShare);
  // If many probes lie beyond the reach of every anchor, nothing tells a remote row from them.
  if (!(estimate.remote < estimate.near - kLeastHandover)) return std::nullopt;

  const Vector share = (nearness.array() > estimate.remote)
                           .select(variance.cwiseQuotient(variance + use.noise.head(count)), 0);
  const auto [coefficients, error] = Ridge(features, variance.array().log(), share, kLeading);
  if (!(error <= use.tolerance)) return std::nullopt;

  estimate.intercept = coefficients[0];
  std::copy_n(&coefficients[1], estimate.slopes.size(), estimate.slopes.begin());
  estimate.weights.setZero(gp.covariance.trend_terms() + smooth);
  estimate.weights.tail(smooth) = LowerTransposeTimes(basis.whiten(), coefficients.tail(smooth));
  return estimate;
}

}  // namespace

std::shared_ptr<const Predictor> ServingForm(const Expansion& expansion, const TrainingSet& set,
                                             const VarianceUse& use, FitContext context) {
  std::shared_ptr<Predictor> predictor = Predictor::Of(expansion);
  if (expansion.anchors.rows() > kFewAnchors && context.options.kernel == Kernel::kAdaptive) {
    if (auto estimate = Estimate(expansion, *predictor, set, use, context)) {
      predictor->Use(*std::move(estimate));
    }
  }
  return predictor;
}

}  // namespace gpserve
