#include "core/models/logistic_gp/regression_base.h"

#include <algorithm>
#include <cmath>

#include "core/train/serving_form.h"

namespace gpserve {

namespace {

constexpr Index kFewRows = 1000;

Index SketchAnchors(const TrainingSet& set) { return set.dimensions() == 1 ? 48 : 96; }

}  // namespace

RegressionBaseFit::RegressionBaseFit(const TrainingSet& set, const NumericTarget& target,
                                     FitContext context)
    : set_(set),
      target_(target),
      context_(context),
      centre_(set, target, Trend::kConstant, /*robust=*/true, context) {}

Vector RegressionBaseFit::Sketch() {
  const Index few = SketchAnchors(set_);
  centre_.Sketch(few);
  centre_.Solve({.anchors = 2 * few});
  LearnNoiseAfresh();
  return HeldOut(Errors(noise_->LeaveOneOut()));
}

void RegressionBaseFit::LearnNoiseAfresh() {
  noise_.emplace(set_, centre_, context_);
  noise_->Learn({.most_steps = 10, .first_step = 0.3, .longest_step = 0.5, .tolerance = 0.3});
  noise_->Solve();
}

void RegressionBaseFit::RefitNoise() {
  noise_->Learn({.most_steps = 5, .tolerance = 0.3});
  noise_->Solve();
}

void RegressionBaseFit::HeedNoise() {
  centre_.SetLogRelativeNoise(noise_->fitted());
  centre_.Distrust();
}

// The sketch took what its basis missed for noise, so the noise is learned again.
void RegressionBaseFit::LearnLocally() {
  centre_.Polish({.neighbours = kNeighbours}, 15);
  centre_.Solve({.neighbours = kNeighbours});
  LearnNoiseAfresh();
  HeedNoise();
  if (!context_.job.CanAfford(context_.job.Seconds())) return;
  if (set_.rows() >= kFewRows) {
    centre_.Polish({.neighbours = 3 * kNeighbours / 2}, 10, 3 * CentreFit::kLearningRows);
    return;
  }
  // The centre and the noise each shape the other. With few rows, one turn does not settle them.
  centre_.Polish({.neighbours = kNeighbours}, 10);
  centre_.Solve({.neighbours = kNeighbours});
  RefitNoise();
  HeedNoise();
  centre_.Polish({.neighbours = kNeighbours}, 5);
}

FittedBase RegressionBaseFit::Finish() {
  LearnLocally();
  GrowAnchors(2 * SketchAnchors(set_), std::min(set_.rows(), kHeadRows), context_,
              [&](Index count) { return centre_.Solve({.anchors = count}); });
  if (set_.rows() > kHeadRows) centre_.Extend(noise_->Export()->At(set_.x).values);
  RefitNoise();
  return Export();
}

StudentErrors RegressionBaseFit::Errors(const Vector& log_noise) const {
  const auto& [mean, variance, squares] = centre_.residuals();
  return {squares, (centre_.noise() * log_noise.array().exp()) + variance.array(),
          set_.weights.head(mean.size())};
}

Vector RegressionBaseFit::HeldOut(const StudentErrors& errors) const {
  return Vector::NullaryExpr(errors.scores.size(), [&](Index i) {
    return errors.scores[i] + centre_.warp().LogSlope(target_.y[i]);
  });
}

FittedBase RegressionBaseFit::Export() const {
  const Vector log_noise = noise_->LeaveOneOut();
  const StudentErrors errors = Errors(log_noise);
  const VarianceUse use{centre_.noise() * log_noise.array().exp(), kToleranceOfDensities};
  FittedBase fitted{{.warp = centre_.warp(),
                     .fixed = {.scale = std::sqrt(errors.factor)},
                     .centre = ServingForm(centre_.Expand(), set_, use, context_),
                     .log_noise = noise_->Export(),
                     .noise_level = centre_.noise()}};
  fitted.report.Include(centre_.Describe(), "centre.", 1);
  fitted.report.Include(noise_->Describe(), "noise.", 1);
  const CentreFit::Residuals& left_out = centre_.residuals();
  for (Index i = 0; i < log_noise.size(); ++i) {
    fitted.placements.push_back(fitted.base.Combine(left_out.mean[i], left_out.variance[i],
                                                    log_noise[i], target_.shape.support()));
  }
  return fitted;
}

}  // namespace gpserve
