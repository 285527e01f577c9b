#include <algorithm>
#include <cmath>

#include "core/models/logistic_gp/logistic_gp_fit.h"

namespace gpserve {
namespace {

constexpr Index kMostDirections = 192;
constexpr double kNegligibleEffect = 2e-4;

// How many of the first shapes the mode needs, given its weights `w` on them.
Index ShapesNeeded(const Laplace& laplace, const Matrix& w, double weight) {
  const KroneckerPrecision& precision = laplace.precision();
  const Matrix squares = Matrix(precision.gram().vectors * w).cwiseAbs2();
  const Vector effects = Vector(squares.transpose() * precision.gram().values)
                             .cwiseProduct(precision.coupling().values);
  const double negligible = kNegligibleEffect * weight;
  Index kept = w.cols();
  for (double lost = 0; kept > 1 && (lost += effects[kept - 1]) < negligible;) --kept;
  if (kept == w.cols()) return kept;
  // The curvature is blind to a shape that holds the density down where there is none, and without
  // which false modes would rise there. So the likelihood itself has the last word.
  const double whole = laplace.LogLikelihoodAt(laplace.w());
  const auto loss_with = [&](Index shapes) {
    return whole - laplace.LogLikelihoodAt(w.leftCols(shapes) *
                                           precision.coupling().vectors.topRows(shapes));
  };
  while (kept < w.cols() && !(loss_with(kept) < 2 * negligible))
    kept = std::min(kept + 1 + (kept / 2), w.cols());
  return kept;
}

}  // namespace

ShapePosterior ExportMode(const Laplace& laplace, const LogisticDensityLikelihood& likelihood) {
  const KroneckerPrecision& precision = laplace.precision();
  const Basis& basis = laplace.process().basis();
  const Matrix& rotation = precision.coupling().vectors;
  const Matrix w = laplace.w() * rotation.transpose();
  const Index kept = ShapesNeeded(laplace, w, likelihood.weights().sum());

  const Index directions = std::min(w.rows(), kMostDirections);
  return {.coefficients = Predictor::Of(basis.Expand(w.leftCols(kept))),
          .shapes =
              Matrix(rotation * laplace.scale().asDiagonal()).cast<float>() * likelihood.cosines(),
          .directions =
              Predictor::Of(basis.Expand(precision.gram().vectors.topRows(directions).transpose())),
          .explained = (1 - precision.variances().topRows(directions).array()).cast<float>()};
}

ShapePosterior ExportDraws(const std::vector<Matrix>& draws, const Laplace& laplace,
                           const LogisticDensityLikelihood& likelihood) {
  return {.coefficients = Predictor::Of(laplace.process().basis().Expand(SideBySide(draws))),
          .draws = std::ssize(draws),
          .shapes = laplace.scale().cast<float>().asDiagonal() * likelihood.cosines()};
}

std::vector<ShapePosterior> ExportVisits(const Samples& samples, const FloatMatrix& anchors,
                                         const LogisticDensityLikelihood& likelihood) {
  std::vector<ShapePosterior> members;
  members.reserve(samples.visits.size());
  for (const Visit& visit : samples.visits) {
    members.push_back(
        {.weight = 1 / static_cast<double>(samples.visits.size()),
         .coefficients =
             Predictor::OfDraws(visit.hyper.covariance(), anchors, SideBySide(visit.draws)),
         .draws = std::ssize(visit.draws),
         .shapes = likelihood.OutputsAt(visit.hyper).scale.cast<float>().asDiagonal() *
                   likelihood.cosines()});
  }
  return members;
}

std::vector<Matrix> DrawFrom(const Laplace& laplace, size_t count, Random& random) {
  const Matrix& w = laplace.w();
  std::vector<Matrix> draws;
  while (draws.size() < count) {
    const Matrix noise = laplace.precision().Colour(Normals(w.rows(), w.cols(), random));
    draws.insert(draws.end(), {w + noise, w - noise});
  }
  return draws;
}

std::vector<Matrix> PlainDraws(const Samples& samples, const Likelihood& likelihood) {
  constexpr Index kAmplitude = Hyperparameters::kTrendScale;
  const Vector mean_scale = likelihood.OutputsAt(samples.mean).scale;
  std::vector<Matrix> draws;
  for (const Visit& visit : samples.visits) {
    const Vector factors = std::exp(visit.hyper[kAmplitude] - samples.mean[kAmplitude]) *
                           likelihood.OutputsAt(visit.hyper).scale.cwiseQuotient(mean_scale);
    for (const Matrix& draw : visit.draws) draws.emplace_back(draw * factors.asDiagonal());
  }
  Random random(0);
  random.Shuffle(draws);
  return draws;
}

}  // namespace gpserve
