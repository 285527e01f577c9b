// Iteratively reweighted least squares under constraints of sign, with a prior that is learned from
// the evidence.
#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>

#include "core/math/special.h"
#include "core/monotone/score_fit.h"
#include "core/monotone/shared_effects.h"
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
  // Each row has the values of the basis, and last its response.
  static NormalEquations Of(Matrix rows, const Vector& precisions) {
    const Index size = rows.cols() - 1;
    rows.array().colwise() *= precisions.array().sqrt();
    const Matrix products = rows.transpose() * rows;
    return {products.topLeftCorner(size, size), products.col(size).head(size)};
  }

  Matrix gram;
  Vector moments;
};

// Block principal pivoting. It may cycle, so after a while no weight is released from 0 again.
Vector SolveWithSigns(const Matrix& gram, const Vector& moments, const std::vector<int>& signs) {
  constexpr int kReleasingRounds = 12;
  Vector loose = Vector::Ones(moments.size());  // 0 for a weight that is held at 0
  for (int round = 0;; ++round) {
    Matrix system = loose.asDiagonal() * gram * loose.asDiagonal();
    system.diagonal().array() += 1 - loose.array();
    Vector weights = system.llt().solve(loose.cwiseProduct(moments));
    const Vector pulls = moments - (gram * weights);
    bool settled = true;
    for (Index k = 0; const int sign : signs) {
      if (loose[k] > 0 ? sign * weights[k] < 0 : round < kReleasingRounds && sign * pulls[k] > 0) {
        loose[k] = 1 - loose[k];
        settled = false;
      }
      ++k;
    }
    if (settled) return weights;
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
    // These share the weights of a line.
    if (kind == SplineDesign::kBend || kind == SplineDesign::kLineInRanks) continue;
    const auto own = Eigen::seqN(first, shape.rows());
    const Vector w = weights(own);
    relevance[feature] +=
        std::max(w.dot(gram(own, own) * w) - (Square(gram.row(0)(own).dot(w)) / gram(0, 0)), 0.0) /
        set.weights.sum();
  }
  return relevance.array().log1p();
}

}  // namespace

FittedScore FitSplines(const TrainingSet& set, Index classes, SplineDesign design, Job& job) {
  const TrainingSet rows = set.FirstRows(kSplineRows);
  const Matrix values = design.basis.At(rows.x);
  WorkingResponses working(rows, classes);
  SharedEffects shared(set);
  Matrix problem;
  NormalEquations all;
  Matrix precision;
  Vector weights = Vector::Zero(values.cols());
  for (int step = 0; step < kReweightings; ++step) {
    job.Checkpoint();
    working.MoveTo((values * weights) + shared.held_out().head(rows.rows()));
    problem.resize(values.rows(), values.cols() + 1);
    problem << values, working.responses;
    shared.Absorb(working.precisions, problem);
    all = NormalEquations::Of(problem, working.precisions);
    LearnVariances(all, design);
    precision = design.PriorPrecision() + all.gram;
    weights = SolveWithSigns(precision, all.moments, design.signs);
    shared.Learn(working.responses - (values * weights), working.precisions);
  }

  FittedScore fitted{.score = {design.basis, weights, Matrix(weights.size(), kSplineFolds)},
                     .shared = shared.held_out(),
                     .relevance = RelevanceOfSplines(design, all.gram, weights, rows)};
  // The whole score, and the part of it that has directions.
  const Vector directed = Vector::NullaryExpr(
      weights.size(), [&](Index k) { return std::abs(design.signs[static_cast<size_t>(k)]); });
  fitted.index_weights.resize(weights.size(), 2);
  fitted.index_weights << weights, directed.cwiseProduct(weights);
  fitted.indices = design.basis.Sums(set.x, fitted.index_weights);
  // Each fold is left out by one Newton step. Every fit of one set gets the same folds.
  Random random(0);
  const RowKind kind = ExpectedKind(rows.structure);
  const FoldPlan plan = kind == RowKind::kLater
                            ? FoldPlan::Blocked(rows, kSplineFolds, rows.rows(), random)
                            : FoldPlan::Of(rows, kind, kSplineFolds, rows.rows(), random);
  for (int fold = 0; fold < kSplineFolds; ++fold) {
    job.Checkpoint();
    const std::vector<Piece> pieces = plan.Test(fold);
    Matrix own(std::ssize(pieces), problem.cols());
    Vector precisions(own.rows());
    for (Index k = 0; const Piece& piece : pieces) {
      own.row(k) = problem.row(piece.row);
      precisions[k++] = piece.share * working.precisions[piece.row];
    }
    const auto [gram, moments] = NormalEquations::Of(std::move(own), precisions);
    const Vector change =
        SolveWithSigns(precision - gram, all.moments - moments, design.signs) - weights;
    for (const Piece& piece : pieces) {
      const Vector changes = piece.share * change.cwiseProduct(values.row(piece.row).transpose());
      fitted.indices.row(piece.row) += Eigen::RowVector2d(changes.sum(), changes.dot(directed));
    }
    fitted.score.deviations.col(fold) = std::sqrt(1 - (1.0 / kSplineFolds)) * change;
  }
  fitted.held_out = fitted.indices.col(0);
  const Vector held_out = (fitted.held_out + fitted.shared).head(rows.rows());
  working.MoveTo(held_out);
  fitted.log_scores = working.LogScores(held_out);
  return fitted;
}

}  // namespace gpserve
