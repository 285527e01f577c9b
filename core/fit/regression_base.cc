#include "core/fit/regression_base.h"

#include <algorithm>
#include <cmath>

#include "core/gp/grid.h"
#include "core/math/special.h"

namespace gpserve {

namespace {

constexpr Index kFewRows = 1000;
constexpr double kCoarse = 0.03;  // a basis that misses this share of the error

Index SketchAnchors(const TrainingSet& set) { return set.dimensions() == 1 ? 48 : 96; }

}  // namespace

RegressionBaseFit::RegressionBaseFit(const TrainingSet& set, const NumericTarget& target,
                                     FitContext context)
    : set_(set),
      target_(target),
      context_(context),
      centre_(set, target, Trend::kConstant, /*robust=*/true, context) {}

FittedBase RegressionBaseFit::Sketch() {
  const Index few = SketchAnchors(set_);
  centre_.Sketch(few);
  missed_ = centre_.Solve(2 * few).missed;
  noise_.emplace(set_, centre_, context_);
  noise_->Learn({.most_steps = 10, .first_step = 0.3, .longest_step = 0.5, .tolerance = 0.3});
  noise_->Solve();
  return Export();
}

FittedBase RegressionBaseFit::Finish() {
  Index anchors = 2 * SketchAnchors(set_);
  const bool exact = set_.rows() <= 2 * anchors;
  if (exact) anchors = set_.rows();
  const bool coarse = !exact && missed_ > kCoarse;
  double noise_level = centre_.noise();  // to which the noise GP is relative
  const auto heed_noise = [&] {
    // Learning takes what a coarse basis misses for noise, and the noise GP does not.
    const double excess = coarse ? std::log(centre_.noise() / noise_level) : 0;
    centre_.SetLogRelativeNoise(noise_->fitted().array() - excess);
    centre_.Distrust();
  };
  const auto refit_noise = [&] {
    noise_level = centre_.noise();
    noise_->Learn({.most_steps = 5, .tolerance = 0.3});
    noise_->Solve();
  };

  heed_noise();
  centre_.Polish(anchors, exact ? 20 : 10);
  // The centre and the noise each shape the other, so they take a second turn, on a larger basis if
  // the first missed much. With many rows and a basis that suffices, one turn has settled them.
  if ((coarse || set_.rows() < kFewRows) && context_.job.CanAfford(context_.job.Seconds())) {
    if (coarse) anchors = 448;
    heed_noise();
    centre_.Solve(anchors);
    refit_noise();
    heed_noise();
    centre_.Polish(anchors, 6);
  }
  heed_noise();
  GrowAnchors(anchors, std::min(set_.rows(), kHeadRows), context_,
              [&](Index count) { return centre_.Solve(count); });
  if (set_.rows() > kHeadRows) centre_.Extend(noise_->Export()->At(set_.x).values);
  refit_noise();
  return Export();
}

FittedBase RegressionBaseFit::Export() const {
  const auto& [mean, variance, squares] = centre_.residuals();
  const Vector log_noise = noise_->LeaveOneOut();
  const Eigen::ArrayXd total = (centre_.noise() * log_noise.array().exp()) + variance.array();
  const double factor =
      StudentVarianceFactor(squares.array() / total, set_.weights.head(mean.size()));

  FittedBase fitted{{.warp = centre_.warp(),
                     .fixed = {.scale = std::sqrt(factor)},
                     .centre = centre_.Export(),
                     .log_noise = noise_->Export(),
                     .noise_level = centre_.noise()}};
  fitted.report.Include(centre_.Describe(), "centre.", 1);
  fitted.report.Include(noise_->Describe(), "noise.", 1);
  fitted.report.held_out.resize(mean.size());
  const Support support = target_.shape.support();
  const double log_peak = StudentLogPdf(0, kStudentDegrees);
  for (Index i = 0; i < mean.size(); ++i) {
    fitted.placements.push_back(fitted.base.Combine(mean[i], variance[i], log_noise[i], support));
    const double scale = fitted.placements.back().scale;
    fitted.report.held_out[i] =
        log_peak + fitted.base.warp.LogSlope(target_.y[i]) - std::log(scale) -
        ((kStudentDegrees + 1) / 2 * std::log1p(squares[i] / (Square(scale) * kStudentDegrees)));
  }
  return fitted;
}

}  // namespace gpserve
