#include "core/fit/centre_fit.h"

#include <algorithm>
#include <cmath>

#include "core/gp/grid.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

using Slot = Hyperparameters::Slot;

constexpr Index kLearningRows = 3000;
// With less noise than this share of the prior variance, single precision would add to it.
constexpr double kLeastNoiseInSingle = 1e-3;
constexpr double kOutlierSds = 5;
constexpr double kNoTrust = 1e-6;

}  // namespace

CentreFit::CentreFit(const TrainingSet& set, const NumericTarget& target, Trend trend, bool robust,
                     FitContext context)
    : set_(set),
      target_(target),
      robust_(robust),
      context_(context),
      hyper_(KernelPrior(set, context.options,
                         {.trend = trend,
                          .amplitude = {0, 2, -5, 4},
                          .adaptive = {Profile::Family::kMatern, 1.5},
                          .smoothness_spread = 0.5})),
      log_relative_noise_(Vector::Zero(std::min(set.rows(), kHeadRows))),
      trust_(Vector::Ones(log_relative_noise_.size())) {
  hyper_.Fix(Slot::kTrendScale, 0);
  hyper_.SetPrior(Slot::kNoise, {-2, 4, robust ? -12.0 : -14.0, 6});
  if (!robust) return;
  hyper_.SetPrior(Slot::kKnee, {1, 2, std::log(std::max(target.width, 0.003)), 5});
  for (Index i = 0; i < trust_.size(); ++i) {
    if (target.y[i] < target.tame.low || target.y[i] > target.tame.high) trust_[i] = kNoTrust;
  }
}

OutputWarp CentreFit::WarpAt(const Hyperparameters& hyper, double nudge) const {
  return robust_ ? target_.Warp(std::exp(hyper[Slot::kKnee] + nudge)) : OutputWarp();
}

CentreFit::Warped CentreFit::WarpTargets(const OutputWarp& warp, Index rows) const {
  Warped warped{Vector(rows), Vector(rows)};
  for (Index i = 0; i < rows; ++i) {
    const double y =
        robust_ ? std::clamp(target_.y[i], target_.tame.low, target_.tame.high) : target_.y[i];
    warped.target[i] = warp(y);
    warped.log_slope[i] = warp.LogSlope(y);
  }
  return warped;
}

void CentreFit::Rebuild(const Hyperparameters& hyper, Index rows) {
  posterior_.reset();
  design_.reset();  // so that two never take memory together
  warp_ = WarpAt(hyper);
  noise_ = std::exp(hyper[Slot::kNoise]);
  const Covariance covariance = hyper.covariance();
  const double typical_noise = noise_ / (-log_relative_noise_.head(rows)).array().exp().mean();

  const bool noisy = robust_ && typical_noise > kLeastNoiseInSingle * Square(covariance.amplitude);
  design_ =
      Design::Of(Basis(covariance, anchors_, noisy ? Arithmetic::kSingle : Arithmetic::kDouble),
                 set_.First(rows), context_.job);
  warped_ = WarpTargets(warp_, rows);
}

Evidence CentreFit::Refit(const Hyperparameters& hyper) {
  const Index n = std::min(set_.rows(), kLearningRows);
  Rebuild(hyper, n);
  const Observations observations{warped_.target,
                                  (-log_relative_noise_.head(n)).array().exp() / noise_,
                                  set_.weights.head(n).cwiseProduct(trust_.head(n))};
  posterior_.emplace(*design_, observations);
  Evidence evidence = posterior_->Gradient();
  evidence.value += observations.weights.dot(warped_.log_slope);
  if (robust_) {
    constexpr double kNudge = 1e-5;
    const Warped nudged = WarpTargets(WarpAt(hyper, kNudge), n);
    const Vector pull =
        observations.total_lambda().cwiseProduct(warped_.target - posterior_->fitted());
    evidence.gradient[Slot::kKnee] =
        (observations.weights.dot(nudged.log_slope - warped_.log_slope) -
         pull.dot(nudged.target - warped_.target)) /
        kNudge;
  }
  return evidence;
}

void CentreFit::Sketch(Index anchors) {
  // A small basis prefers a smoother kernel than the full one would, and a smooth kernel has more
  // local optima, so the order waits.
  const Hyperparameters::Prior order = hyper_.prior(Slot::kSmoothness);
  hyper_.Fix(Slot::kSmoothness, order.centre);
  anchors_ = AnchorsFor(set_, set_.weights.head(std::min(set_.rows(), kLearningRows)), hyper_,
                        anchors, context_);
  Learn([&](const Hyperparameters& at) { return Refit(at); },
        {.most_steps = 7, .first_step = 0.4, .longest_step = 1, .tolerance = 0.5}, context_.job,
        hyper_);
  Polish(anchors, 12);
  hyper_.SetPrior(Slot::kSmoothness, order);
}

void CentreFit::Polish(Index anchors, int most_steps) {
  const Report last = Describe();
  const Matrix& root = posterior_->precision().root();
  const double freedom = static_cast<double>(root.rows()) - root.squaredNorm() + 1;
  const Vector weights = set_.weights.head(std::min(set_.rows(), kLearningRows));
  Vector information = Vector::Constant(hyper_.size(), freedom);
  information[Slot::kScale] = 3 * freedom;
  information[Slot::kNoise] = weights.sum() / 2;
  information[Slot::kKnee] = 0.1 * weights.sum();
  information.tail(set_.dimensions()) =
      1 * freedom * (last.relevance / last.relevance.sum()).cwiseSqrt();
  anchors_ = AnchorsFor(set_, weights, hyper_, anchors, context_);
  const ModeSearch search{.most_steps = most_steps,
                          .tolerance = 5e-5 * weights.sum(),
                          .longest_step = 0.7,
                          .job = &context_.job};
  gpserve::Polish([&](const Hyperparameters& at) { return Refit(at); }, information, search,
                  hyper_);
}

Rung CentreFit::Solve(Index anchors) {
  anchors_ = AnchorsFor(set_, set_.weights.head(trust_.size()), hyper_, anchors, context_);
  return Solve(hyper_);
}

Rung CentreFit::Solve(const Hyperparameters& hyper) {
  const Index n = trust_.size();
  Rebuild(hyper, n);
  Vector variance = (noise_ * log_relative_noise_.array().exp()).matrix() + design_->missed();
  if (robust_) variance.array() += (target_.width * warped_.log_slope.array().exp()).square() / 12;
  posterior_.emplace(*design_, Observations{warped_.target, variance.cwiseInverse(),
                                            set_.weights.head(n).cwiseProduct(trust_)});
  return UpdateResiduals();
}

Rung CentreFit::UpdateResiduals() {
  const auto [mean, variance] = posterior_->LeaveOneOut();
  residuals_ = {mean, variance + design_->missed(), (warped_.target - mean).cwiseAbs2()};
  if (robust_) {
    residuals_.squares.array() += (target_.width * warped_.log_slope.array().exp()).square() / 12;
  }
  const Eigen::ArrayXd total =
      (noise_ * log_relative_noise_.array().exp()) + residuals_.variance.array();
  // The score of a Student-t, at the factor on its scale that suits it best, up to a constant.
  const Eigen::ArrayXd ratios = residuals_.squares.array() / total;
  const double factor = StudentVarianceFactor(ratios, set_.weights.head(ratios.size()));
  const Vector scores = -((factor * total).log() +
                          ((kStudentDegrees + 1) * (ratios / (factor * kStudentDegrees)).log1p())) /
                        2;
  return {set_.Mean(scores), set_.Mean(design_->missed().array() / total)};
}

void CentreFit::Distrust() {
  const Eigen::ArrayXd total =
      (noise_ * log_relative_noise_.array().exp()) + residuals_.variance.array();
  const Eigen::ArrayXd ratios = residuals_.squares.array() / total;
  const double bar =
      Square(kOutlierSds) * StudentVarianceFactor(ratios, set_.weights.head(ratios.size()));
  for (Index i = 0; i < trust_.size(); ++i) {
    if (trust_[i] > kNoTrust) trust_[i] = std::clamp(Square(bar / ratios[i]), 2 * kNoTrust, 1.0);
  }
}

void CentreFit::Extend(const Vector& log_relative_noise) {
  const double missed = design_->missed().mean();
  const Observations all{WarpTargets(warp_, set_.rows()).target,
                         ((noise_ * log_relative_noise.array().exp()) + missed).inverse(),
                         set_.weights, robust_ ? kOutlierSds : INFINITY};
  posterior_->Extend(set_.x, all, context_.job);
  UpdateResiduals();
}

std::shared_ptr<const Predictor> CentreFit::Export() const {
  return Predictor::Of(design_->basis(), posterior_->w(), ExplainedFactor(posterior_->precision()));
}

Report CentreFit::Describe() const {
  const Vector& fitted = posterior_->fitted();
  const double noise = noise_ * std::exp(log_relative_noise_.mean());
  Report report = DescribeKernel(set_, design_->basis(), ColumnVariances(fitted)[0] / noise);
  report.log_evidence =
      posterior_->LogEvidence() * set_.weights.sum() / set_.weights.head(trust_.size()).sum();
  report.hyperparameters["noise_sd"] = std::sqrt(noise);
  return report;
}

double StudentVarianceFactor(const Eigen::ArrayXd& ratios, const Eigen::ArrayXd& weights) {
  double factor = 1;
  for (int round = 0; round < 15; ++round) {
    const Eigen::ArrayXd trust = weights / (kStudentDegrees + (ratios / factor));
    // One made-up row with a ratio of 1 keeps a perfect fit from claiming no error at all.
    factor = ((trust * ratios).sum() + (1 / (kStudentDegrees + 1))) /
             (trust.sum() + (1 / (kStudentDegrees + 1)));
  }
  return factor;
}

}  // namespace gpserve
