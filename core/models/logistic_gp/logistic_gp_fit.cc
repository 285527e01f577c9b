#include "core/models/logistic_gp/logistic_gp_fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/models/logistic_gp/marginal_base.h"
#include "core/process/sparse_posterior.h"
#include "core/train/quadrature.h"
#include "core/train/shrink.h"

namespace gpserve {
namespace {

using Slot = Hyperparameters::Slot;

constexpr Index kLearningRows = 3000;
constexpr Index kLearningAnchors = 96;
constexpr Index kFineAnchors = 384;
constexpr double kCoarse = 0.1;  // a basis that misses this many nats for each row
constexpr Index kCouplingRows = 1000;
constexpr Index kScoredRows = 4000;
constexpr Index kKnots = 128;
// With more weight than this, rounding in single precision outweighs the prior and drives the
// amplitude away. So few coefficients have next to nothing left to learn by then.
constexpr double kMostWeight = 1e5;

constexpr Index kConditionalDraws = 192;
constexpr Index kMonotoneTries = 8000;
constexpr double kOvershoot = 0.1;  // nats for each row

// One predictor needs half the anchors, which pays for more rows.
Index LearningRows(const TrainingSet& set) {
  return (set.dimensions() == 1 ? 2 : 1) * kLearningRows;
}

// Few rows can show only smooth shapes. Many can show edges and spikes, which need a rough kernel.
Kernel KernelInY(const TrainingSet& set, const FitOptions& options) {
  constexpr Index kManyRows = 8000;
  const bool automatic =
      options.kernel == Kernel::kAdaptive && options.inference != Inference::kMcmc;
  return automatic && set.rows() > kManyRows ? Kernel::kMatern32 : options.kernel;
}

// To reach a few rows dozens of scales out, h would need an amplitude that spoils it for the rest.
// The base's tails give them a density anyway.
void SetStraysAside(const Grid& grid, GridRows& rows) {
  constexpr double kStrayScales = 25;
  const double low = std::max(grid.Position(-kStrayScales), 0.5);
  const double high = std::min(grid.Position(kStrayScales), static_cast<double>(grid.size()) - 1.5);
  std::vector<Index> strays;
  for (Index i = 0; const Span span : rows.observed) {
    if (grid.tails && (span.high < low || span.low > high)) strays.push_back(i);
    ++i;
  }
  if (rows.weights(strays).sum() <= 3 + (0.002 * rows.weights.sum())) rows.weights(strays) *= 1e-6;
}

WarpedGrid GridFor(const NumericTarget& target, const BaseDensity& base, Base family, Form form,
                   bool plain) {
  const Interval range = DirectRange(target);
  double low = base.warp.Standard(range.low, base.fixed);
  double high = base.warp.Standard(range.high, base.fixed);
  if (family == Base::kUniform) {
    low = std::max(low, -1.0);
    high = std::min(high, 1.0);
  }
  // Half of the direct form's knots lie outside the data, and without predictors more cost little.
  return LayOutGrid(form, family, plain && form == Form::kDirect ? 2 * kKnots : kKnots, low, high);
}

}  // namespace

LogisticGpFit::LogisticGpFit(const TrainingSet& set, const NumericTarget& target, FittedBase base,
                             Base family, FitContext context)
    : set_(set),
      target_(target),
      base_(std::move(base)),
      family_(family),
      context_(context),
      grid_(GridFor(target, base_.base, family, context.options.form, plain())),
      cosines_(Cosines(grid_.t, grid_.t.size() / (base_.base.centre ? 4 : 2))),
      hyper_(KernelPrior(set, context.options,
                         {.trend = Trend::kConstant, .amplitude = beliefs().amplitude})) {
  PlaceRows();
  SetPrior();
  likelihood_.emplace(rows_, grid_.grid, cosines_, plain());
  coupling_ = likelihood_->Coupling(FloatMatrix::Zero(1, cosines_.rows()));
}

LogisticGpFit::Beliefs LogisticGpFit::beliefs() const {
  // A regression base is nearly right already.
  if (base_.base.centre) return {{-0.5, 2, -5, 4}, {std::log(5.0), 0.7, -1, 4}};
  // Someone who names the kernel, or asks for monotone tails, gets the classical vague prior.
  if (context_.options.kernel != Kernel::kAdaptive || context_.options.tails == Tails::kMonotone) {
    return {{0, 2, -5, 4}, {std::log(2.0), 1, -1, 4}};
  }
  // A base that ignores x leaves h all the work, and on few rows the evidence alone would smooth
  // narrow modes away.
  if (plain()) return {{0.7, 0.5, -5, 4}, {std::log(16.0), 0.5, -1, 4}};
  return {{0.3, 1.5, -5, 4}, {std::log(10.0), 0.7, -1, 4}};
}

void LogisticGpFit::PlaceRows() {
  const Index n = base_.placements.empty() ? set_.rows() : std::ssize(base_.placements);
  const Support support = target_.shape.support();
  const bool walled = std::isfinite(support.low.at) || std::isfinite(support.high.at);
  const OutputWarp& warp = base_.base.warp;
  const double held = set_.weights.head(plain() ? n : std::min(n, kHeadRows)).sum();
  rows_.weights = set_.weights.head(n) * std::min(kMostWeight / held, 1.0);
  rows_.observed.resize(static_cast<size_t>(n));
  rows_.allowed.resize(walled ? static_cast<size_t>(n) : 0);
  ForBlocks(context_.job, n, kScoredRows, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const auto position = [&](double y) {
        const double inside = std::clamp(y, support.low.at, support.high.at);
        return static_cast<float>(grid_.grid.Position(warp.Standard(inside, base_.placement(i))));
      };
      const auto row = static_cast<size_t>(i);
      rows_.observed[row] = {position(target_.Around(i).low), position(target_.Around(i).high)};
      if (walled) rows_.allowed[row] = AllowedSpan(grid_.grid, warp, base_.placement(i), support);
    }
  });
  if (context_.options.form == Form::kStretched) SetStraysAside(grid_.grid, rows_);
}

void LogisticGpFit::SetPrior() {
  const FitOptions& options = context_.options;

  if (options.length_scale == 0) {
    hyper_.SetPrior(Slot::kFrequency, beliefs().frequency);
    return;
  }
  // A standardised unit is one of y in the direct form, and else one of t, which is uniform.
  const Vector& z = grid_.grid.z;
  const double units = options.form == Form::kDirect
                           ? (z[z.size() - 1] - z[0]) * base_.base.fixed.scale
                           : std::sqrt(12.0);
  hyper_.Fix(Slot::kFrequency, std::log(Spectrum::FrequencyOf(options.length_scale / units)));
}

void LogisticGpFit::UseDesign(const Hyperparameters& hyper, Index rows) {
  held_out_.resize(0);
  process_.reset();  // so that two never take memory together
  process_ =
      SparseProcess::Of(Basis(hyper.covariance(), anchors_, Arithmetic::kSingle, context_.job),
                        set_.First(plain() ? 1 : rows), context_.job);
  lambda_ = plain() ? Vector::Constant(1, rows_.weights.sum()) : Vector(rows_.weights.head(rows));
  spectrum_ = Spectrum(KernelInY(set_, context_.options), hyper[Slot::kFrequency], cosines_.rows());
  precision_.emplace(Decompose(process_->Gram(lambda_), context_.job), ScaledCoupling());
}

Matrix LogisticGpFit::ScaledCoupling() const {
  return spectrum_.sd.asDiagonal() * coupling_ * spectrum_.sd.asDiagonal();
}

void LogisticGpFit::UseCoupling() {
  precision_ = KroneckerPrecision(precision_->gram(), ScaledCoupling());
}

Slope LogisticGpFit::LogLikelihood(const Matrix& w) const {
  Slope slope = process_->LogLikelihood(*likelihood_, w * spectrum_.sd.asDiagonal());
  slope.gradient *= spectrum_.sd.asDiagonal();
  return slope;
}

double LogisticGpFit::FindMode(ModeSearch search) {
  // The mean that the sites give is a Newton step on an approximate Hessian, which can overshoot
  // wildly. So the search starts from the best of it, a half of it, a quarter, and so on.
  Slope start = LogLikelihood(w_);

  const auto height = [](const Slope& slope, const Matrix& w) {
    return slope.value - (w.squaredNorm() / 2);
  };
  // By concavity, a half can be better only if the slope leads back towards 0.
  while ((start.gradient - w_).cwiseProduct(w_).sum() < -kOvershoot * lambda_.sum()) {
    Slope half = LogLikelihood(w_ / 2);
    if (!(height(half, w_ / 2) > height(start, w_))) break;
    w_ /= 2;
    start = std::move(half);
  }
  bool first = true;
  const auto log_likelihood = [&](const Matrix& w) {
    return std::exchange(first, false) ? start : LogLikelihood(w);
  };
  return gpserve::FindMode(log_likelihood, *precision_, search, w_);
}

void LogisticGpFit::UpdateSites() {
  FloatMatrix f = process_->Times(w_ * spectrum_.sd.asDiagonal()).cast<float>();
  coupling_ = likelihood_->Coupling(f.topRows(std::min(f.rows(), kCouplingRows)));
  const FloatMatrix coupling = coupling_.cast<float>();
  nu_.resize(f.rows(), f.cols());
  ForBlocks(context_.job, f.rows(), 256, [&](Index first, Index count) {
    auto block = f.middleRows(first, count);
    const FloatMatrix held =
        lambda_.segment(first, count).cast<float>().asDiagonal() * FloatMatrix(block * coupling);
    likelihood_->Differentiate(first, block);
    nu_.middleRows(first, count) = (block + held).cast<double>();
  });
}

Matrix LogisticGpFit::SiteMean() const {
  return precision_->Solve(process_->TransposeTimes(nu_) * spectrum_.sd.asDiagonal());
}

Evidence LogisticGpFit::Refit(const Hyperparameters& hyper, ModeSearch search) {
  UseDesign(hyper, std::min(rows(), LearningRows(set_)));

  w_ = nu_.size() > 0 ? SiteMean() : Matrix::Zero(process_->basis().size(), cosines_.rows());
  const double height = FindMode(search);
  UpdateSites();
  UseCoupling();

  // The gradient is exact at the mean that the sites give, even if that is not quite the mode.
  const Matrix w = SiteMean();
  const Matrix held = process_->Times(Matrix(w * spectrum_.sd.asDiagonal()) * coupling_);
  const Matrix residual = (nu_ - (lambda_.asDiagonal() * held)) * spectrum_.sd.asDiagonal();
  Evidence evidence{
      height - (precision_->LogDeterminant() / 2),
      InSlots(SiteGradient(*process_, precision_->SumOverFunctions(), lambda_, w, residual))};
  const Eigen::RowVectorXd freedom =
      (1 - precision_->variances().array()).colwise().sum().matrix() *
      precision_->coupling().vectors.cwiseAbs2();
  evidence.gradient[Slot::kFrequency] = (w.colwise().squaredNorm() - freedom).dot(spectrum_.slope);
  return evidence;
}

void LogisticGpFit::LearnOn(Index anchors, Climb climb) {
  const Index n = std::min(rows(), LearningRows(set_));
  const ModeSearch search{.most_steps = plain() ? 20 : 4,
                          .tolerance = 0.1 + (plain() ? 0 : static_cast<double>(n) / 2000)};
  anchors_ = AnchorsFor(set_, rows_.weights.head(n), hyper_, anchors, context_);
  gpserve::Learn([&](const Hyperparameters& at) { return Refit(at, search); }, climb, context_.job,
                 hyper_);
}

void LogisticGpFit::Learn() {
  const Index anchors = set_.dimensions() == 1 ? kLearningAnchors / 2 : kLearningAnchors;
  const Climb climb{.most_steps = plain() ? 20 : 9,
                    .first_step = 0.3,
                    .longest_step = 0.5,
                    .tolerance = plain() ? 0.05 : 0.3};
  LearnOn(anchors, climb);
  // The anchors are placed again, in the metric that the first round found.
  if (!plain()) LearnOn(anchors, climb);
}

double LogisticGpFit::Missed() const {
  return set_.Mean(process_->missed()) * precision_->coupling().values.sum();
}

// Fits the rows that have sites.
void LogisticGpFit::Solve(const Hyperparameters& hyper) {
  UseDesign(hyper, nu_.rows());
  w_ = SiteMean();
  FindMode({.tolerance = plain() ? 1e-3 : 1e-4 * lambda_.sum(), .job = &context_.job});
  UpdateSites();
  UseCoupling();
}

const Vector& LogisticGpFit::HeldOut() {
  if (held_out_.size() == 0) held_out_ = LeaveOneOut();
  return held_out_;
}

Vector LogisticGpFit::LeaveOneOut() const {
  const Index n = std::min(plain() ? rows() : process_->rows(), kScoredRows);
  const auto at_rows = [&](const Matrix& w) -> Matrix {
    return plain() ? process_->Times(w).replicate(n, 1) : process_->Times(w, n);
  };
  Matrix f = at_rows(w_ * spectrum_.sd.asDiagonal());
  FloatMatrix score = f.cast<float>();
  LogisticDensityLikelihood(rows_, grid_.grid, cosines_, /*pooled=*/false).Differentiate(0, score);

  // One Newton step takes each row out again, in the coordinates where the precision is diagonal.
  const Eigen::ArrayXd own = rows_.weights.head(n).cwiseMin(plain() ? 1 : kMostCopiesLeftOut);
  const Matrix rotation = precision_->coupling().vectors * spectrum_.sd.asDiagonal();
  const Matrix variance =
      at_rows(precision_->gram().vectors.transpose()).cwiseAbs2() * precision_->variances();
  const Matrix leverage =
      own.matrix().asDiagonal() * variance * precision_->coupling().values.asDiagonal();
  Matrix step = score.cast<double>() * rotation.transpose();
  step.array() *= variance.array() / (1 - leverage.array()).max(0.05);
  step.array().colwise() *= own / rows_.weights.head(n).array();
  f -= step * rotation;

  FloatMatrix h = f.cast<float>() * cosines_;
  const LogisticGp part(base_.base, grid_.grid, {});
  const Support support = target_.shape.support();
  Vector scores(n);
  ForBlocks(context_.job, n, 256, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const Curve curve = part.CurveOf(SpanOf(h.row(i)), base_.placement(i), support);
      const double y = std::clamp(target_.y[i], support.low.at, support.high.at);
      scores[i] = std::max(target_.shape.Rounded(curve)->LogDensity(y), -1e3);
    }
  });
  return scores;
}

Rung LogisticGpFit::Grow(Index anchors) {
  anchors_ = AnchorsFor(set_, lambda_, hyper_, anchors, context_);
  Solve(hyper_);
  return {set_.Mean(HeldOut()), Missed()};
}

void LogisticGpFit::Extend() {
  Eigensystem gram = precision_->gram();
  gram.values *= rows_.weights.sum() / lambda_.sum();
  precision_.emplace(std::move(gram), ScaledCoupling());
  const auto log_likelihood = [&](const Matrix& w) {
    Slope slope = StreamedLogLikelihood(process_->basis(), set_.x, *likelihood_,
                                        w * spectrum_.sd.asDiagonal(), context_.job);
    slope.gradient *= spectrum_.sd.asDiagonal();
    return slope;
  };
  gpserve::FindMode(log_likelihood, *precision_, StreamedSearch(rows_.weights.sum(), context_.job),
                    w_);
}

void LogisticGpFit::ShrinkBasis() {
  if (context_.options.anchors > 0) {
    Grow(context_.most_anchors());
  } else {
    ShrinkForSampling(anchors_.rows(), [&](Index count) { return Grow(count).held_out; });
  }
  const Matrix nu = nu_;
  const Matrix coupling = coupling_;
  ShrinkForSampling(cosines_.rows(), [&](Index count) {
    cosines_ = Cosines(grid_.t, count);
    nu_ = nu.leftCols(count);
    coupling_ = coupling.topLeftCorner(count, count);
    Solve(hyper_);
    return set_.Mean(HeldOut());
  });
}

// Leaves Laplace's fit at the posterior mean of the hyperparameters, to give the held-out scores.
SampledLogisticGp LogisticGpFit::RunMcmc() {
  const FitOptions& options = context_.options;
  if (!plain()) ShrinkBasis();
  Solve(hyper_);
  const Index plain_draws = options.tails == Tails::kMonotone ? kMonotoneTries : kPlainDraws;
  SampledLogisticGp sampled({hyper_, *process_, *likelihood_, lambda_, nu_, coupling_},
                            plain() ? plain_draws : kConditionalDraws, context_);
  hyper_ = sampled.mean();
  Solve(hyper_);
  return sampled;
}

Report LogisticGpFit::Describe() const {
  const Index n = std::min(rows(), kScoredRows);
  const Matrix rotated = process_->Times(w_ * precision_->coupling().vectors.transpose(),
                                         std::min(n, process_->rows()));
  Report report = base_.report;
  report.Include(DescribeKernel(set_, process_->covariance(), anchors_.rows(),
                                ColumnVariances(rotated).dot(precision_->coupling().values)),
                 "", 1);
  report.hyperparameters["frequency"] = std::exp(hyper_[Slot::kFrequency]);

  const double height = LogLikelihood(w_).value - (w_.squaredNorm() / 2);
  const Vector log_base = Vector::NullaryExpr(
      n, [&](Index i) { return base_.base.LogDensity(family_, target_.y[i], base_.placement(i)); });
  const double for_each_row =
      ((height - (precision_->LogDeterminant() / 2)) / lambda_.sum()) + set_.Mean(log_base);
  report.log_evidence = for_each_row * set_.weights.sum();
  return report;
}

FittedLogisticGp LogisticGpFit::Finish() {
  const FitOptions& options = context_.options;
  const Index first_rung = 2 * anchors_.rows();
  // A few anchors prefer a smoother h than the many that such a fit will end with.
  if (options.inference != Inference::kMcmc && rows() > kLearningRows && Missed() > kCoarse &&
      context_.job.CanAfford(context_.job.Seconds())) {
    LearnOn(kFineAnchors, {.most_steps = 5, .first_step = 0.2, .offsets = false});
  }
  std::vector<QuadraturePoint> points = {{hyper_}};
  if (options.hyper == Hyper::kQuadrature) {
    points = QuadratureAround(
        [&](const Hyperparameters& at) { return Refit(at, {.tolerance = 0.01}); }, hyper_);
  }
  if (plain() || points.size() > 1) Solve(hyper_);
  const Index head = std::min(rows(), kHeadRows);
  if (!plain() && head > process_->rows()) {
    UseDesign(hyper_, head);
    UpdateSites();
  }
  std::optional<SampledLogisticGp> sampled;
  if (options.inference == Inference::kMcmc) {
    sampled = RunMcmc();
  } else if (!plain()) {
    GrowAnchors(first_rung, head, context_, [&](Index count) { return Grow(count); });
  }

  Report report = Describe();
  if (sampled) report.mcmc = sampled->summary();
  std::vector<Tilt> tilts;
  for (const auto& [hyper, weight] : points) {
    if (!tilts.empty()) Solve(hyper);
    report.MixInScores(HeldOut(), weight);
    if (!plain() && head < rows()) Extend();
    const std::vector<Tilt> more = Export(sampled ? &*sampled : nullptr, weight, report);
    tilts.insert(tilts.end(), more.begin(), more.end());
  }
  return {LogisticGp(base_.base, grid_.grid, std::move(tilts)), std::move(report)};
}

}  // namespace gpserve
