#include "core/models/logistic_gp/logistic_gp_fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/models/logistic_gp/base_density.h"
#include "core/models/logistic_gp/frequency.h"

namespace gpserve {
namespace {

constexpr Index kBlock = 256;
// With more weight than this, rounding in single precision outweighs the prior and drives the
// amplitude away. So few coefficients have next to nothing left to learn by then.
constexpr double kMostWeight = 1e5;
// Draws with monotone tails.
constexpr size_t kFewestKept = 40;
constexpr size_t kEnoughKept = 400;
constexpr size_t kMostKept = 2000;
constexpr size_t kMostTries = 100'000;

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

WarpedGrid GridFor(const TrainingSet& set, const NumericTarget& target, const FittedBase& fitted,
                   Base family, const Recipe& recipe) {
  const BaseDensity& base = fitted.base;
  const Interval range = DirectRange(target);
  const double reach = family == Base::kUniform ? 1 : INFINITY;
  WarpedGrid warped = LayOutGrid(recipe.options.form, family, recipe.knots,
                                 std::max(base.warp.Standard(range.low, base.fixed), -reach),
                                 std::min(base.warp.Standard(range.high, base.fixed), reach));
  // On a logarithmic scale, a far tail that no row supports would make much of the mean.
  if (family == Base::kStudent && base.warp.knee > 0 && !set.structure.censored) {
    const Index n = fitted.placements.empty() ? set.rows() : std::ssize(fitted.placements);
    warped.grid.ThinUpperTail(
        Vector::NullaryExpr(
            n, [&](Index i) { return base.warp.Standard(target.y[i], fitted.placement(i)); }),
        set.weights.head(n));
  }
  return warped;
}

}  // namespace

LogisticGpFit::ServedLikelihood::ServedLikelihood(const LogisticGpFit& fit)
    : LogisticDensityLikelihood(fit.PlaceRows(), fit.grid_, fit.recipe_.cosines,
                                fit.recipe_.beliefs.spectrum, fit.plain()),
      fit_(fit) {}

Vector LogisticGpFit::ServedLikelihood::Scores(const Marginals& held_out) const {
  FloatMatrix h = held_out.mean.cast<float>() * cosines();
  const LogisticGp served(fit_.base_.base, fit_.grid_.grid, {}, fit_.shrinkage_);
  const NumericTarget& target = fit_.target_;
  const Support support = target.shape.support();
  Vector scores(h.rows());
  ForBlocks(fit_.context_.job, h.rows(), kBlock, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const Curve curve = served.CurveOf(SpanOf(h.row(i)), fit_.base_.placement(i), support);
      const double y = std::clamp(target.y[i], support.low.at, support.high.at);
      scores[i] = fit_.set_.structure.OfRow(i).censored
                      ? std::log(std::max(1 - curve.Cdf(y), 1e-16))
                      : std::max(target.shape.Rounded(curve)->LogDensity(y), -1e3);
    }
  });
  return scores;
}

LogisticGpFit::LogisticGpFit(const TrainingSet& set, const NumericTarget& target, FittedBase base,
                             Base family, FitContext context)
    : set_(set),
      target_(target),
      base_(std::move(base)),
      family_(family),
      context_(context),
      recipe_(base_.base.mean ? context.recipe.residual_shape : context.recipe.marginal_shape),
      grid_(GridFor(set, target, base_, family, context.recipe)),
      likelihood_(*this),
      laplace_(set, likelihood_, context.job),
      trainer_(set, recipe_, laplace_, context) {
  const FitOptions& options = context.options();
  if (options.length_scale == 0) return;
  // A standardised unit is one of y in the direct form, and else one of t, which is uniform.
  const Vector& z = grid_.grid.z;
  const double units = options.form == Form::kDirect
                           ? (z[z.size() - 1] - z[0]) * base_.base.fixed.scale
                           : std::sqrt(12.0);
  trainer_.hyper().Fix(Hyperparameters::kFrequency,
                       std::log(Spectrum::FrequencyOf(options.length_scale / units)));
}

GridRows LogisticGpFit::PlaceRows() const {
  const Index n = base_.placements.empty() ? set_.rows() : std::ssize(base_.placements);
  const Support support = target_.shape.support();
  const bool walled = std::isfinite(support.low.at) || std::isfinite(support.high.at);
  const OutputWarp& warp = base_.base.warp;
  const double held = set_.weights.head(plain() ? n : recipe_.held_rows).sum();
  GridRows rows{std::vector<Span>(static_cast<size_t>(n)),
                std::vector<Span>(walled ? static_cast<size_t>(n) : 0),
                set_.weights.head(n) * std::min(kMostWeight / held, 1.0)};
  ForBlocks(context_.job, n, 16 * kBlock, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const auto position = [&](double y) {
        const double inside = std::clamp(y, support.low.at, support.high.at);
        return static_cast<float>(grid_.grid.Position(warp.Standard(inside, base_.placement(i))));
      };
      const auto row = static_cast<size_t>(i);
      rows.observed[row] = {position(target_.Around(i).low), position(target_.Around(i).high)};
      if (walled) rows.allowed[row] = AllowedSpan(grid_.grid, warp, base_.placement(i), support);
    }
  });
  for (Index i = 0; set_.structure.censored && i < n; ++i) {
    rows.censored.push_back(set_.structure.OfRow(i).censored);
    if (rows.censored.back())
      rows.observed[static_cast<size_t>(i)].high = static_cast<float>(grid_.grid.size());
  }
  if (context_.options().form == Form::kStretched) SetStraysAside(grid_.grid, rows);
  return rows;
}

// Learning starts with only the first cosines, unless the rows show finer detail than is expected.
void LogisticGpFit::ChooseStart() {
  Hyperparameters& hyper = trainer_.hyper();
  hyper.Set(Hyperparameters::kScale, hyper[Hyperparameters::kScale] - recipe_.shorter_start);
  const double frequency =
      LikeliestLogFrequency(likelihood_, hyper, recipe_.phases.back().resolution.rows);
  if (frequency > hyper[Hyperparameters::kFrequency])
    return hyper.Set(Hyperparameters::kFrequency, frequency);
  likelihood_.UseFrequencies(recipe_.first_cosines);
  laplace_.sites().coupling.conservativeResize(recipe_.first_cosines, recipe_.first_cosines);
}

// Every pass over the rows pays for each cosine, so there are only as many as the rows could tell
// from 0.
void LogisticGpFit::ChooseCosines() {
  constexpr Index kStep = 8;
  const Hyperparameters& hyper = trainer_.hyper();
  const Spectrum spectrum(recipe_.beliefs.spectrum, hyper[Hyperparameters::kFrequency],
                          recipe_.cosines);
  const double signal =
      likelihood_.weights().sum() * hyper.covariance().PriorVariance(SpanOf(set_.x.row(0)));
  Index count = recipe_.cosines;
  while (count > kStep &&
         signal * spectrum.sd.tail(recipe_.cosines - count + kStep).squaredNorm() < 1)
    count -= kStep;
  if (count == likelihood_.functions()) return;
  likelihood_.UseFrequencies(count);
  laplace_.FollowFunctions(hyper);
}

bool LogisticGpFit::Learn(double share, const std::function<bool(const Vector&)>& promising) {
  if (recipe_.adapts_cosines()) ChooseStart();
  return trainer_.Learn(share, [&](bool last) {
    if (!last && promising && !promising(HeldOutScores())) return false;
    if (recipe_.adapts_cosines()) ChooseCosines();
    return true;
  });
}

void LogisticGpFit::ShrinkMeans() {
  constexpr Index kMostRows = 5000;
  const Matrix& held_out = laplace_.HeldOut().mean;
  FloatMatrix h =
      held_out.topRows(std::min(held_out.rows(), kMostRows)).cast<float>() * likelihood_.cosines();
  const LogisticGp served(base_.base, grid_.grid, {});
  std::vector<Curve> curves;
  curves.reserve(static_cast<size_t>(h.rows()));
  for (Index i = 0; i < h.rows(); ++i)
    curves.push_back(served.CurveOf(SpanOf(h.row(i)), base_.placement(i), target_.shape.support()));
  shrinkage_ =
      MeanShrinkage::Fit(curves, target_.y.cwiseMax(target_.tame.low).cwiseMin(target_.tame.high),
                         ScoredRows::Of(set_));
}

FittedLogisticGp LogisticGpFit::Finish() {
  std::vector<ShapePosterior> members;
  const auto serve = [&](double weight, Report& of_all) {
    Export({}, weight, of_all, members);
    // Whoever has left the trees on has not asked for the plain posterior.
    if (context_.options().trees != Trees::kOn || !base_.base.mean || set_.structure.censored)
      return;
    ShrinkMeans();
    if (!shrinkage_) return;
    of_all.held_out = likelihood_.Scores(laplace_.HeldOut());
    of_all.hyperparameters["mean_shrinkage"] = shrinkage_->share;
  };
  const Report own =
      context_.options().inference == Inference::kMcmc ? Sample(members) : trainer_.Finish(serve);

  Report report = base_.report;
  report.Include(own, "", 1);
  report.held_out = own.held_out;
  report.hyperparameters["frequency"] = std::exp(trainer_.hyper()[Hyperparameters::kFrequency]);
  const Vector log_base = Vector::NullaryExpr(own.held_out.size(), [&](Index i) {
    return base_.base.LogDensity(family_, target_.y[i], base_.placement(i));
  });
  report.log_evidence = own.log_evidence + (set_.Mean(log_base) * set_.weights.sum());
  return {LogisticGp(base_.base, grid_.grid, std::move(members), shrinkage_), std::move(report)};
}

void LogisticGpFit::ShrinkBasis() {
  const SamplingRecipe& sampling = context_.recipe.sampling;
  const Index anchors =
      sampling.smaller_anchors.empty() ? recipe_.most_anchors : trainer_.layout().anchors().rows();
  Shrink(anchors, sampling.smaller_anchors, sampling.bearable_loss, [&](Index count) {
    trainer_.Condition(count, recipe_.final);
    return trainer_.HeldOutScore();
  });
  const Laplace::Sites all = laplace_.sites();
  Shrink(likelihood_.functions(), sampling.smaller_cosines, sampling.bearable_loss,
         [&](Index count) {
           likelihood_.UseFrequencies(count);
           laplace_.sites() = {all.lambda, all.nu.leftCols(count),
                               all.coupling.topLeftCorner(count, count)};
           trainer_.Condition(recipe_.final);
           return trainer_.HeldOutScore();
         });
}

// Laplace's fit guides the chains, and then gives the held-out scores at their mean.
Report LogisticGpFit::Sample(std::vector<ShapePosterior>& members) {
  trainer_.TakeRows();
  plain() ? trainer_.Condition(recipe_.final) : ShrinkBasis();
  trainer_.Condition(recipe_.final);
  const Samples samples = RunChains(GuidedBy(laplace_, trainer_.hyper(), likelihood_),
                                    context_.recipe.sampling.draws, context_.random, context_.job);
  trainer_.hyper() = samples.mean;
  trainer_.Condition(recipe_.final);

  Report report = trainer_.Describe();
  report.mcmc = samples.summary;
  if (plain()) {
    Export(PlainDraws(samples, likelihood_), 1, report, members);
  } else {
    report.held_out = HeldOutScores();
    members = ExportVisits(samples, trainer_.layout().anchors(), likelihood_);
  }
  return report;
}

std::vector<Matrix> LogisticGpFit::WithMonotoneTails(const std::vector<Matrix>& draws) const {
  const Grid& grid = grid_.grid;
  Eigen::ArrayXd y(grid.size());
  Eigen::ArrayXd base = grid.density;
  base_.base.warp.Restore(SpanOf(grid.z), base_.base.fixed, SpanOf(y), SpanOf(base));
  const Eigen::RowVectorXd log_base = base.log();
  const Matrix shapes = laplace_.process().basis().whiten()(0, 0) * laplace_.scale().asDiagonal() *
                        likelihood_.cosines().cast<double>();
  const Support support = target_.shape.support();
  std::vector<Matrix> kept;
  for (const Matrix& draw : draws) {
    const Eigen::RowVectorXd log_density = (draw * shapes) + log_base;
    bool falls = true;
    for (Index j = 1; j < grid.size() && falls; ++j) {
      if (y[j] < support.low.at || y[j - 1] > support.high.at) continue;
      const double rise = log_density[j] - log_density[j - 1];
      falls = (y[j] > target_.sample.minimum() || rise >= 0) &&
              (y[j - 1] < target_.sample.maximum() || rise <= 0);
    }
    if (falls) kept.push_back(draw);
  }
  return kept;
}

void LogisticGpFit::Export(const std::vector<Matrix>& draws, double weight, Report& report,
                           std::vector<ShapePosterior>& members) const {
  report.MixInScores(HeldOutScores(), weight);
  if (context_.options().tails != Tails::kMonotone) {
    members.push_back(draws.empty() ? ExportMode(laplace_, likelihood_)
                                    : ExportDraws(draws, laplace_, likelihood_));
    members.back().weight = weight;
    return;
  }
  std::vector<Matrix> kept = WithMonotoneTails(draws);
  size_t tries = draws.size();
  for (; draws.empty() && kept.size() < kEnoughKept && tries < kMostTries; tries += kMostKept) {
    context_.job.Checkpoint();
    std::ranges::move(WithMonotoneTails(DrawFrom(laplace_, kMostKept, context_.random)),
                      std::back_inserter(kept));
  }
  const double share = static_cast<double>(kept.size()) / static_cast<double>(tries);
  // Only the mode of the hyperparameters, which comes first, has to keep enough.
  if (kept.size() < kFewestKept && !report.kept_share) {
    throw Failure(absl::FailedPreconditionError(absl::StrFormat(
        "only %.2g%% of the posterior draws have monotone tails; use a normal base, a smoother "
        "kernel or free tails",
        100 * share)));
  }
  report.kept_share = report.kept_share.value_or(0) + (weight * share);
  if (kept.size() < 2) return;
  kept.resize(std::min(kept.size(), kMostKept));
  members.push_back(ExportDraws(kept, laplace_, likelihood_));
  members.back().weight = weight * share;
}

}  // namespace gpserve
