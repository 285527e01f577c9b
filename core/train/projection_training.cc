// The metric of a GP is learned by turns: fit the GP, and then stretch the directions in which its
// mean is steep. That is the recursive feature machine of Radhakrishnan and others. Classes are
// regressed on as indicators.

#include "core/train/projection_training.h"

#include <algorithm>
#include <cmath>

#include "core/inference/approximation.h"
#include "core/inference/sites.h"
#include "core/math/lbfgs.h"
#include "core/math/linear_algebra.h"
#include "core/math/special.h"
#include "core/process/layout.h"
#include "core/trees/tree_loss.h"

namespace gpserve {
namespace {

constexpr Index kMostGradients = 8;  // of each row; more classes are mixed at random

struct Metric {
  Matrix steepness;     // the mean outer product of the gradients, of unit trace
  double noise = 0.03;  // as a share of the prior variance
};

// A root of a power of the steepness. The power is under 1, or a few turns would leave one
// direction.
FloatMatrix ProjectionOf(const Metric& metric, Features x, Index most_directions, Job& job) {
  const Eigensystem axes = Decompose(metric.steepness, job);
  const Vector lengths = (axes.values / axes.values[0]).array().pow(0.35);
  const Index kept = std::min(most_directions, (lengths.array() > 0.01).count());
  const FloatMatrix projection =
      (axes.vectors.topRows(kept).transpose() * lengths.head(kept).asDiagonal()).cast<float>();
  const double spread = ColumnVariances(FloatMatrix(x * projection).cast<double>()).sum();
  return projection * static_cast<float>(0.5 / std::sqrt((2 * spread) + 1e-12));
}

// Gaussian regression of some responses on projected rows.
struct KernelRegression {
  KernelRegression(FloatMatrix projected, const Layout& layout, const Matrix& responses,
                   const Vector& weights, double noise, Job& job)
      : z(std::move(projected)),
        process(layout.ProcessOf(Covariance::Of(MaternKernel(1.5), z.cols(), Trend::kConstant),
                                 noise < 1e-3 ? Arithmetic::kDouble : Arithmetic::kSingle, z, job)),
        lambda(weights.array() / (noise + process->missed().array())),
        posterior(process->Given(lambda)),
        w(posterior->Weights(lambda.asDiagonal() * responses)),
        residuals(responses - process->Times(w)) {}

  // MacKay's fixed point of the evidence.
  double BetterNoise(const Vector& weights) const {
    const double freedom = posterior->DegreesOfFreedom();
    const double noise = weights.dot(residuals.rowwise().squaredNorm()) /
                         std::max(static_cast<double>(z.rows()) - freedom, 1.0);
    return std::clamp(noise * freedom / (process->SquaredRkhsNorm(w) + 1e-12), 1e-6, 10.0);
  }

  // The sum of the outer products of the mean's gradients in z. The process must be exact.
  Matrix Steepness(Random& random) const {
    const Covariance& covariance = process->covariance();
    const FloatMatrix points = PaddedCopy<float>(z.transpose());
    FloatMatrix distances(z.rows(), points.cols());
    Simd<float>().SquaredDistances(RowsOf(z), RowsOf(points), MutableRowsOf(distances));
    FloatMatrix slopes = FloatMatrix::Ones(z.rows(), points.cols());
    covariance.family->Loops<float>().PullBack(covariance.shape, SpanOf(std::as_const(distances)),
                                               SpanOf(slopes));
    slopes.diagonal().setZero();

    const FloatMatrix mixed =
        (w.cols() > kMostGradients ? Matrix(w * Normals(w.cols(), kMostGradients, random)) : w)
            .cast<float>();
    Matrix sum = Matrix::Zero(z.cols(), z.cols());
    FloatMatrix weighted(z.rows(), z.cols() + 1);
    for (const auto alpha : mixed.colwise()) {
      weighted << alpha.asDiagonal() * z, alpha;
      const FloatMatrix pulls = slopes.leftCols(z.rows()) * weighted;
      const FloatMatrix gradients =
          (pulls.col(z.cols()).asDiagonal() * z) - pulls.leftCols(z.cols());
      sum += FloatMatrix(gradients.transpose() * gradients).cast<double>();
    }
    return sum;
  }

  FloatMatrix z;
  std::unique_ptr<Process> process;
  Vector lambda;
  std::unique_ptr<Posterior> posterior;
  Matrix w;
  Matrix residuals;
};

Matrix RegressandsOf(const FittedBlend& trees, Index rows) {
  if (trees.classes <= 2) return trees.targets.head(rows);
  return Matrix::NullaryExpr(rows, trees.classes, [&](Index i, Index c) {
    return trees.targets[i] == static_cast<double>(c) ? 1.0 : 0.0;
  });
}

Metric LearnMetric(const TrainingSet& set, const FittedBlend& trees, const Matrix& regressands,
                   const std::vector<Piece>& pieces, int turns, Random random, Job& job) {
  const TrainingSet rows = set.WithPieces(pieces);
  Matrix responses(rows.rows(), regressands.cols());
  for (Index i = 0; const Piece& piece : pieces) responses.row(i++) = regressands.row(piece.row);
  const Vector weights = rows.weights.cwiseMin(1);
  const Vector known = trees.gains.cwiseMax(0);
  Metric metric{Vector(known.array() + known.mean() + 1e-12).asDiagonal()};
  for (int turn = 0; turn < turns; ++turn) {
    job.Checkpoint();
    const FloatMatrix projection = ProjectionOf(metric, rows.x, rows.dimensions(), job);
    const KernelRegression fit(rows.x * projection, {rows.rows(), Layout::AllAtOnce()}, responses,
                               weights, metric.noise, job);
    const Matrix back = projection.cast<double>();
    const Matrix steepness = back * fit.Steepness(random) * back.transpose();
    if (!(steepness.trace() > 0)) break;
    metric = {steepness / steepness.trace(), fit.BetterNoise(weights)};
  }
  return metric;
}

// The slope and then the intercepts that turn regressions on indicators into logits.
Vector Calibration(const Vector& weights, const FittedBlend& trees, const Matrix& held_out) {
  constexpr Index kMostRows = 5000;
  constexpr double kSpread = 10;  // of the prior
  const Index n = std::min(held_out.rows(), kMostRows);
  const Index k = held_out.cols();
  const TreeLoss loss(trees.targets.head(n), weights.head(n), trees.classes);
  const FloatMatrix values = held_out.topRows(n).cast<float>();
  Vector information(1 + k);
  const auto log_likelihood = [&](const Matrix& at) {
    const Eigen::VectorXf own = (kSpread * at.col(0)).cast<float>();
    const FloatMatrix logits = (own[0] * values).rowwise() + own.tail(k).transpose();
    FloatMatrix by(n, 2 * k);
    loss.Differentiate(0, logits, by);
    Matrix gradient(1 + k, 1);
    gradient << by.leftCols(k).cwiseProduct(values).sum(),
        by.leftCols(k).colwise().sum().transpose().cast<double>();
    information << by.rightCols(k).cwiseProduct(values.cwiseAbs2()).sum(),
        by.rightCols(k).colwise().sum().transpose().cast<double>();
    return Slope{-loss.Total(0, logits), kSpread * gradient};
  };
  Matrix at = Matrix::Zero(1 + k, 1);
  FindMode(
      log_likelihood, log_likelihood(at),
      [&](const Matrix& slope) -> Matrix {
        return slope.array() / (1 + (Square(kSpread) * information.array()));
      },
      {.most_steps = 40, .tolerance = 0.02, .longest_step = 0.5}, at);
  return kSpread * at;
}

}  // namespace

FittedProjection FitProjectedGp(const TrainingSet& set, const FittedBlend& trees,
                                IsPromising is_promising, FitContext context) {
  const ProjectionRecipe& recipe = context.recipe.projection;
  Job& job = context.job;
  Random random(context.options().seed, /*stream=*/4);
  const Index n = recipe.rows;
  const Matrix regressands = RegressandsOf(trees, n);
  const auto fit_all = [&](const FloatMatrix& projection, double noise) {
    FloatMatrix z = set.First(n) * projection;
    Layout layout{n, Layout::AllAtOnce()};
    if (n > recipe.most_exact_rows) layout.form = FloatMatrix(z.topRows(recipe.anchors));
    return std::make_unique<KernelRegression>(std::move(z), layout, regressands,
                                              set.weights.head(n).cwiseMin(kMostCopiesLeftOut),
                                              noise, job);
  };

  // A fold's rows are left out of its metric, and then each is left out of the GP by algebra.
  const FoldPlan plan = FoldPlan::Of(set, RowKind::kLikeTraining, recipe.folds, n, random);
  Matrix regressed = Matrix::Zero(n, regressands.cols());
  Vector scored = Vector::Zero(n);
  Vector line = Vector::Unit(1 + regressands.cols(), 0);
  Matrix held_out = trees.held_out;
  Metric mean{Matrix::Zero(set.dimensions(), set.dimensions()), 1};
  for (int fold = 0; fold < plan.folds; ++fold) {
    std::vector<Piece> learned = plan.Train(fold);
    learned.resize(std::min(learned.size(), static_cast<size_t>(recipe.learning_rows)));
    std::erase_if(learned, [&](const Piece& piece) { return piece.row >= n; });
    if (learned.empty()) return {};
    const Metric metric =
        LearnMetric(set, trees, regressands, learned, recipe.turns, Random(random.Bits()), job);
    mean.steepness += metric.steepness;
    mean.noise *= std::pow(metric.noise, 1.0 / plan.folds);

    const auto fit =
        fit_all(ProjectionOf(metric, set.First(recipe.learning_rows), recipe.directions, job),
                metric.noise);
    const Matrix left_out =
        WithoutSites({regressands - fit->residuals, fit->posterior->Variances()}, fit->lambda,
                     fit->lambda.asDiagonal() * fit->residuals, set.clusters)
            .mean;
    for (const Piece& piece : plan.Test(fold)) {
      scored[piece.row] += piece.share;
      regressed.row(piece.row) +=
          piece.share / scored[piece.row] * (left_out.row(piece.row) - regressed.row(piece.row));
    }
    if (!regressed.allFinite()) return {};
    if (trees.classes > 0)
      line = Calibration(scored.cwiseProduct(set.weights.head(n)), trees, regressed);
    const Matrix own = (line[0] * regressed).rowwise() + line.tail(regressed.cols()).transpose();
    held_out.topRows(n) =
        trees.held_out.topRows(n) + (scored.asDiagonal() * (own - trees.held_out.topRows(n)));
    if (!is_promising(held_out, (fold + 1.0) / plan.folds)) return {};
  }

  const FloatMatrix projection =
      ProjectionOf(mean, set.First(recipe.learning_rows), recipe.directions, job);
  const auto fit = fit_all(projection, mean.noise);
  Expansion served = fit->posterior->ExpandMean(fit->w);
  served.factor = {};
  served.lambda = {};
  served.weights *= line[0];
  served.weights.col(0) += line.tail(held_out.cols());
  auto gp = std::make_shared<ProjectedGp>(projection, Predictor::Of(served));
  ForBlocks(job, set.rows() - n, 1024, [&](Index start, Index count) {
    held_out.middleRows(n + start, count) = gp->At(set.x.middleRows(n + start, count));
  });
  return {std::move(gp), std::move(held_out)};
}

}  // namespace gpserve
