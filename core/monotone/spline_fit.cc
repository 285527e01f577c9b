// Iteratively reweighted least squares under constraints of sign, with a prior that is learned from
// the evidence.
#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>

#include "core/math/special.h"
#include "core/monotone/score_fit.h"
#include "core/monotone/spline_design.h"
#include "core/stack/verdict.h"

namespace gpserve {
namespace {

constexpr Index kSplineRows = 20'000;
constexpr int kSplineFolds = 10;
constexpr int kReweightings = 12;
constexpr double kNoiseDegrees = 6;  // of a number's Student-t noise, so that outliers pull little

// The normal equations of a weighted least squares problem.
struct NormalEquations {
  static NormalEquations Of(const Matrix& values, const Vector& precisions,
                            const Vector& responses) {
    const Matrix weighted = precisions.asDiagonal() * values;
    return {weighted.transpose() * values, weighted.transpose() * responses};
  }

  Matrix gram;
  Vector moments;
};

// Block principal pivoting. It may cycle, so after a while no weight is released from 0 again.
Vector SolveWithSigns(const Matrix& gram, const Vector& moments, const std::vector<int>& signs) {
  constexpr int kReleasingRounds = 12;
  std::vector<Index> loose = Iota(moments.size());
  for (int round = 0;; ++round) {
    Vector weights = Vector::Zero(moments.size());
    weights(loose) = Vector(Matrix(gram(loose, loose)).llt().solve(Vector(moments(loose))));
    const Vector pulls = moments - (gram * weights);
    std::vector<Index> next;
    for (Index k = 0; const int sign : signs) {
      if (std::ranges::binary_search(loose, k) ? sign * weights[k] >= 0 || sign == 0
                                               : round < kReleasingRounds && sign * pulls[k] > 0)
        next.push_back(k);
      ++k;
    }
    if (next == loose) return weights;
    loose = std::move(next);
  }
}

// One of MacKay's updates, which ignores the signs. Each variance is drawn towards that of its
// kind.
void LearnVariances(const NormalEquations& equations, SplineDesign& design) {
  constexpr double kPooling = 0.3;  // in well-determined weights
  const Matrix prior = design.PriorPrecision();
  const Matrix covariance =
      (prior + equations.gram).llt().solve(Matrix::Identity(prior.rows(), prior.rows()));
  const Vector pulls = prior * (covariance * equations.moments);
  std::vector<Eigen::Array2d> sums;  // each component's squared size, and its degrees of freedom
  std::array<Eigen::Array2d, SplineDesign::kKinds> of_kinds;
  of_kinds.fill({1e-3, 0.1});
  for (const auto& [kind, feature, first, shape, variance] : design.components) {
    const auto own = Eigen::seqN(first, shape.rows());
    const Matrix precision = prior(own, own);
    const Matrix learned = precision - (precision * Matrix(covariance(own, own)) * precision);
    of_kinds[kind] +=
        sums.emplace_back(Square(variance) * pulls(own).dot(shape * pulls(own)),
                          std::max(variance * shape.cwiseProduct(learned).sum(), 0.0));
  }
  for (size_t c = 0; SplineDesign::Component & each : design.components) {
    const Eigen::Array2d sum =
        sums[c++] + (kPooling * of_kinds[each.kind] / of_kinds[each.kind][1]);
    each.variance = std::clamp(sum[0] / sum[1], 1e-6, 100.0);
  }
}

// The Gaussian that stands for each row's likelihood near its current score.
class WorkingResponses {
 public:
  WorkingResponses(const TrainingSet& set, Index classes) : set_(set), labels_(classes > 0) {}

  void MoveTo(const Vector& scores) {
    if (labels_) {
      const Eigen::ArrayXd p = 1 / (1 + (-scores.array()).exp());
      const Eigen::ArrayXd curvatures = (p * (1 - p)).max(1e-4);
      precisions = set_.weights.array() * curvatures;
      responses = scores.array() + ((set_.targets.array() - p) / curvatures);
      return;
    }
    const Eigen::ArrayXd squares = (set_.targets - scores).array().square();
    const auto trust = [&] {
      return Eigen::ArrayXd((kNoiseDegrees + 1) / (kNoiseDegrees + (squares / noise_)));
    };
    for (int step = 0; step < 3; ++step) noise_ = set_.Mean(trust() * squares) + 1e-6;
    precisions = set_.weights.array() * trust() / noise_;
    responses = set_.targets;
  }

  Vector LogScores(const Vector& scores) const {
    return scores.binaryExpr(set_.targets, [&](double score, double y) {
      return labels_ ? -LogAdd(0, (1 - (2 * y)) * score)
                     : StudentLogPdf((y - score) / std::sqrt(noise_), kNoiseDegrees) -
                           (std::log(noise_) / 2);
    });
  }

  Vector precisions;
  Vector responses;

 private:
  const TrainingSet& set_;
  bool labels_;
  double noise_ = 1;
};

// The variance of each feature's effect, in units of the noise.
Vector RelevanceOfSplines(const SplineDesign& design, const Matrix& gram, const Vector& weights,
                          const TrainingSet& set) {
  Vector relevance = Vector::Constant(set.dimensions(), 1e-6);
  for (const auto& [kind, feature, first, shape, variance] : design.components) {
    if (kind == SplineDesign::kBend) continue;  // whose weights are its line's
    const auto own = Eigen::seqN(first, shape.rows());
    const Vector w = weights(own);
    relevance[feature] +=
        std::max(w.dot(gram(own, own) * w) - (Square(gram.row(0)(own).dot(w)) / gram(0, 0)), 0.0) /
        set.weights.sum();
  }
  return relevance.array().log1p();
}

}  // namespace

FittedScore FitSplines(const TrainingSet& set, Index classes, std::span<const int> directions,
                       Job& job) {
  const TrainingSet rows = set.FirstRows(kSplineRows);
  SplineDesign design = SplineDesign::Of(rows, rows.targets, directions);
  const Matrix values = design.basis.At(rows.x);
  WorkingResponses working(rows, classes);
  NormalEquations all;
  Matrix precision;
  Vector weights = Vector::Zero(values.cols());
  for (int step = 0; step < kReweightings; ++step) {
    job.Checkpoint();
    working.MoveTo(values * weights);
    all = NormalEquations::Of(values, working.precisions, working.responses);
    LearnVariances(all, design);
    precision = design.PriorPrecision() + all.gram;
    weights = SolveWithSigns(precision, all.moments, design.signs);
  }

  FittedScore fitted{{design.basis, weights, Matrix(weights.size(), kSplineFolds)},
                     {},
                     {},
                     RelevanceOfSplines(design, all.gram, weights, rows)};
  fitted.held_out = fitted.score.At(set.x);
  // Each fold is left out by one Newton step. Every fit of one set gets the same folds.
  Random random(0);
  const RowKind kind = ExpectedKind(rows.structure);
  const FoldPlan plan = kind == RowKind::kLater
                            ? FoldPlan::Blocked(rows, kSplineFolds, rows.rows(), random)
                            : FoldPlan::Of(rows, kind, kSplineFolds, rows.rows(), random);
  for (int fold = 0; fold < kSplineFolds; ++fold) {
    job.Checkpoint();
    const std::vector<Piece> pieces = plan.Test(fold);
    std::vector<Index> held(pieces.size());
    Vector shares(pieces.size());
    std::ranges::transform(pieces, held.begin(), &Piece::row);
    std::ranges::transform(pieces, shares.begin(), &Piece::share);
    const Matrix own = values(held, Eigen::seqN(0, values.cols()));
    const auto [gram, moments] = NormalEquations::Of(
        own, shares.cwiseProduct(working.precisions(held)), working.responses(held));
    const Vector change =
        SolveWithSigns(precision - gram, all.moments - moments, design.signs) - weights;
    fitted.held_out(held) += shares.cwiseProduct(own * change);
    fitted.score.deviations.col(fold) = std::sqrt(1 - (1.0 / kSplineFolds)) * change;
  }
  working.MoveTo(fitted.held_out.head(rows.rows()));
  fitted.log_scores = working.LogScores(fitted.held_out.head(rows.rows()));
  return fitted;
}

}  // namespace gpserve
