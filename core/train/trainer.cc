#include "core/train/trainer.h"

#include <algorithm>
#include <cmath>

#include "core/process/anchors.h"
#include "core/process/exact_process.h"
#include "core/process/sparse_process.h"

namespace gpserve {
namespace {

constexpr Index kSurveyRows = 5000;
constexpr Index kExactRows = 400;
constexpr Index kMostExactRows = 2560;
constexpr double kExactShare = 0.45;  // of the rows: that many anchors cost as much as the exact GP
constexpr double kWorthwhileGain = 0.002;  // nats for each row
constexpr double kPlainGain = 0.02;
constexpr Index kFewRows = 1100;
constexpr double kCostOfDoubling = 4;

}  // namespace

Profile ProfileOf(Kernel kernel, Profile adaptive) {
  switch (kernel) {
    case Kernel::kSe:
      return {Profile::Family::kSquaredExponential};
    case Kernel::kMatern52:
      return {Profile::Family::kMatern, 2.5};
    case Kernel::kMatern32:
      return {Profile::Family::kMatern, 1.5};
    case Kernel::kMatern12:
      return {Profile::Family::kMatern, 0.5};
    default:
      return adaptive;
  }
}

Hyperparameters KernelPrior(const TrainingSet& set, const FitOptions& options,
                            KernelBeliefs beliefs) {
  using Slot = Hyperparameters::Slot;
  const Index d = set.dimensions();
  Hyperparameters hyper(ProfileOf(options.kernel, beliefs.adaptive), beliefs.trend, d);
  if (options.amplitude > 0) beliefs.amplitude = {.centre = std::log(options.amplitude)};
  if (beliefs.trend != Trend::kNone) hyper.SetPrior(Slot::kTrendScale, beliefs.amplitude);
  if (d == 0) return hyper;

  hyper.SetPrior(Slot::kAmplitude, beliefs.amplitude);
  if (options.kernel == Kernel::kAdaptive) {
    const bool order = beliefs.adaptive.family == Profile::Family::kMatern;
    hyper.SetPrior(Slot::kSmoothness,
                   {std::log(beliefs.adaptive.smoothness), beliefs.smoothness_spread,
                    order ? std::log(Profile::kRoughestOrder) : -8,
                    order ? std::log(Profile::kSmoothestOrder) : 6});
  }
  if (options.length_scale > 0) {
    hyper.Fix(Slot::kScale, std::log(options.length_scale));
    return hyper;
  }
  hyper.SetPrior(Slot::kScale, {std::log(static_cast<double>(d)) / 2, 2, -5, 7});
  if (d == 1) return hyper;
  const Features x = set.First(kSurveyRows);
  const Eigen::RowVectorXf ranges = x.colwise().maxCoeff() - x.colwise().minCoeff();
  for (Index j = 0; j < d; ++j) {
    const double stretch = beliefs.widest_range > 0 ? ranges[j] / beliefs.widest_range : 1;
    hyper.SetPrior(Slot::kOffsets + j,
                   {std::log(std::clamp(stretch, 1.0, 20.0)), beliefs.offset_spread, -7, 7});
  }
  return hyper;
}

FloatMatrix AnchorsFor(const TrainingSet& set, const Vector& weights, const Hyperparameters& hyper,
                       Index count, FitContext context) {
  return PlaceAnchors(set.First(weights.size()), weights, hyper.covariance().inverse_lengths,
                      std::min(count, context.most_anchors()), context.random, context.job);
}

Layout AnchorsUnlessExact(const TrainingSet& set, const Vector& weights,
                          const Hyperparameters& hyper, Index count, FitContext context) {
  const Index rows = weights.size();
  if (set.dimensions() > 0 &&
      rows <= (context.options.anchors > 0 ? context.most_anchors() : kMostExactRows) &&
      static_cast<double>(count) >= kExactShare * static_cast<double>(rows)) {
    return AllRows();
  }
  return AnchorsFor(set, weights, hyper, count, context);
}

std::unique_ptr<Process> ProcessOn(const Layout& layout, const Covariance& covariance,
                                   Arithmetic arithmetic, Features x, Job& job) {
  if (const auto* anchors = std::get_if<FloatMatrix>(&layout)) {
    return SparseProcess::Of(Basis(covariance, *anchors, arithmetic, job), x, job);
  }
  if (const auto* neighbourhoods = std::get_if<Neighbourhoods>(&layout)) {
    return LocalProcess(covariance, x, *neighbourhoods, job);
  }
  return ExactProcess(covariance, arithmetic, x, job);
}

Vector ColumnVariances(const Matrix& values) {
  const Eigen::RowVectorXd mean = values.colwise().mean();
  return (values.rowwise() - mean).colwise().squaredNorm() / static_cast<double>(values.rows());
}

Report DescribeKernel(const TrainingSet& set, const Covariance& covariance, Index anchors,
                      double signal) {
  Report report{.relevance = Vector(0), .held_out = {}, .anchors = anchors};
  if (set.dimensions() == 0) {
    report.hyperparameters["amplitude"] = covariance.trend_scale;
    return report;
  }
  const Vector variances = ColumnVariances(set.First(kSurveyRows).cast<double>()).array() + 1e-9;
  report.relevance = covariance.inverse_lengths.cwiseAbs2().cwiseProduct(variances);
  report.relevance *= std::log1p(std::max(signal, 1e-9)) / report.relevance.sum();
  report.hyperparameters["amplitude"] = covariance.amplitude;
  report.hyperparameters["length_scale"] =
      1 / std::sqrt(covariance.inverse_lengths.cwiseAbs2().mean());
  if (covariance.profile.family != Profile::Family::kSquaredExponential) {
    const bool order = covariance.profile.family == Profile::Family::kMatern;
    report.hyperparameters[order ? "order" : "smoothness"] = covariance.profile.smoothness;
  }
  return report;
}

void GrowAnchors(Index first, Index rows, FitContext context, absl::FunctionRef<Rung(Index)> fit,
                 double last_score) {
  const Index most = std::min(rows, context.most_anchors());
  const auto within_reach = [&](Index count) { return 2 * count > most ? most : count; };
  // Someone who names a number of anchors gets that many.
  const bool named = context.options.anchors > 0;

  for (Index count = rows <= kExactRows ? most : within_reach(first);;) {
    const double started = context.job.Seconds();
    const Rung rung = fit(count);
    const double gain = std::min(rung.held_out - last_score, rung.missed);
    if (count == most || rung.missed == 0 || (gain < kWorthwhileGain && !named)) return;

    // A fit costs anchors squared, so skip a rung that is plainly not the last, or that few rows
    // could not tell from the next.
    const bool leap = !context.job.has_budget() && (named || gain > kPlainGain || rows <= kFewRows);
    if (!leap && !context.job.CanAfford(kCostOfDoubling * (context.job.Seconds() - started)))
      return;
    count = within_reach((leap ? 3 : 2) * count);
    last_score = rung.held_out;
  }
}

}  // namespace gpserve
