#include "core/models/regression/centre_fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/distribution/grid.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

using Slot = Hyperparameters::Slot;

// With less noise than this share of the prior variance, single precision would add to it.
constexpr double kLeastNoiseInSingle = 1e-3;
constexpr double kOutlierSds = 5;
constexpr double kNoTrust = 1e-6;

}  // namespace

StudentErrors::StudentErrors(const Vector& squares, const Vector& variances, const Vector& weights)
    : ratios(squares.cwiseQuotient(variances)) {
  for (int round = 0; round < 15; ++round) {
    const Eigen::ArrayXd trust = weights.array() / (kStudentDegrees + (ratios / factor));
    // One made-up row with a ratio of 1 keeps a perfect fit from claiming no error at all.
    factor = ((trust * ratios).sum() + (1 / (kStudentDegrees + 1))) /
             (trust.sum() + (1 / (kStudentDegrees + 1)));
  }
  ratios /= factor;
  scores = StudentLogPdf(0, kStudentDegrees) -
           (((factor * variances.array()).log() +
             ((kStudentDegrees + 1) * (ratios / kStudentDegrees).log1p())) /
            2);
}

CentreFit::CentreFit(const TrainingSet& set, const NumericTarget& target, Trend trend, bool robust,
                     FitContext context)
    : set_(set),
      target_(target),
      robust_(robust),
      context_(context),
      hyper_(KernelPrior(set, context.options,
                         {.trend = trend,
                          .amplitude = {0, 2, -5, 4},
                          .adaptive = {Profile::Family::kMatern, robust ? 2 : 1.5},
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

void CentreFit::LayOut(Detail detail, Index rows) {
  posterior_.reset();
  process_.reset();
  // A fit that is held to very few anchors needs the kernel that suits those.
  if (detail.neighbours > 0 && detail.neighbours <= context_.most_anchors()) {
    layout_ = SplitIntoNeighbourhoods(set_.First(rows), hyper_.covariance().inverse_lengths,
                                      detail.neighbours);
  } else {
    layout_ = AnchorsUnlessExact(set_, set_.weights.head(rows), hyper_,
                                 std::max(detail.anchors, detail.neighbours), context_);
  }
  layout_rows_ = rows;
}

void CentreFit::Rebuild(const Hyperparameters& hyper) {
  const Index rows = layout_rows_;
  posterior_.reset();
  process_.reset();  // so that two never take memory together
  warp_ = WarpAt(hyper);
  noise_ = std::exp(hyper[Slot::kNoise]);
  const Covariance covariance = hyper.covariance();
  const double typical_noise = noise_ / (-log_relative_noise_.head(rows)).array().exp().mean();

  const bool noisy = robust_ && typical_noise > kLeastNoiseInSingle * Square(covariance.amplitude);
  process_ = ProcessOn(layout_, covariance, noisy ? Arithmetic::kSingle : Arithmetic::kDouble,
                       set_.First(rows), context_.job);
  warped_ = WarpTargets(warp_, rows);
}

Evidence CentreFit::Refit(const Hyperparameters& hyper) {
  const Index n = layout_rows_;
  Rebuild(hyper);
  const Observations observations{warped_.target,
                                  (-log_relative_noise_.head(n)).array().exp() / noise_,
                                  set_.weights.head(n).cwiseProduct(trust_.head(n))};
  posterior_.emplace(*process_, observations);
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
  LayOut({.anchors = anchors}, std::min(set_.rows(), kLearningRows));
  Learn([&](const Hyperparameters& at) { return Refit(at); },
        {.most_steps = 7, .first_step = 0.4, .longest_step = 1, .tolerance = 0.5}, context_.job,
        hyper_);
  Polish({.anchors = anchors}, 12);
  hyper_.SetPrior(Slot::kSmoothness, order);
}

void CentreFit::Polish(Detail detail, int most_steps, Index most_rows) {
  LayOut(detail, std::min(set_.rows(), most_rows));
  std::optional<Evidence> start = Refit(hyper_);
  const Report last = Describe();
  const double freedom = posterior_->DegreesOfFreedom() + 1;
  const Vector weights = set_.weights.head(layout_rows_);
  Vector information = Vector::Constant(hyper_.size(), freedom);
  information[Slot::kScale] = 3 * freedom;
  information[Slot::kNoise] = weights.sum() / 2;
  information[Slot::kKnee] = 0.1 * weights.sum();
  information.tail(set_.dimensions()) =
      freedom * (last.relevance / last.relevance.sum()).cwiseSqrt();

  const ModeSearch search{.most_steps = most_steps,
                          .tolerance = 2e-5 * weights.sum(),
                          .longest_step = 0.7,
                          .job = &context_.job};
  const auto refit = [&](const Hyperparameters& at) {
    return start ? *std::exchange(start, std::nullopt) : Refit(at);
  };
  gpserve::Polish(refit, information, search, hyper_);
}

Rung CentreFit::Solve(Detail detail) {
  LayOut(detail, trust_.size());
  return Solve(hyper_);
}

Rung CentreFit::Solve(const Hyperparameters& hyper) {
  const Index n = layout_rows_;
  Rebuild(hyper);
  rounding_.setZero(n);
  if (robust_) rounding_ = (target_.width * warped_.log_slope.array().exp()).square() / 12;
  const Vector variance = Noises() + process_->missed() + rounding_;
  posterior_.emplace(*process_, Observations{warped_.target, variance.cwiseInverse(),
                                             set_.weights.head(n).cwiseProduct(trust_)});
  return UpdateResiduals();
}

StudentErrors CentreFit::Errors() const {
  return {residuals_.squares, Noises() + residuals_.variance, set_.weights.head(trust_.size())};
}

Rung CentreFit::UpdateResiduals() {
  const auto [mean, variance] = posterior_->LeaveOneOut();
  const Vector& missed = process_->missed();
  residuals_ = {mean, variance + missed, (warped_.target - mean).cwiseAbs2() + rounding_};
  return {set_.Mean(Errors().scores),
          set_.Mean(missed.cwiseQuotient(Noises() + residuals_.variance))};
}

void CentreFit::Distrust() {
  const Eigen::ArrayXd trust = (Square(kOutlierSds) / Errors().ratios).square();
  for (Index i = 0; i < trust_.size(); ++i) {
    if (trust_[i] > kNoTrust) trust_[i] = std::clamp(trust[i], 2 * kNoTrust, 1.0);
  }
}

void CentreFit::Extend(const Vector& log_relative_noise) {
  const double missed = process_->missed().mean();
  const Observations all{WarpTargets(warp_, set_.rows()).target,
                         ((noise_ * log_relative_noise.array().exp()) + missed).inverse(),
                         set_.weights, robust_ ? kOutlierSds : INFINITY};
  posterior_->Extend(set_.x, all);
  UpdateResiduals();
}

Report CentreFit::Describe() const {
  const Vector& fitted = posterior_->fitted();
  const double noise = noise_ * std::exp(log_relative_noise_.mean());
  Report report = DescribeKernel(set_, process_->covariance(), process_->anchors().rows(),
                                 ColumnVariances(fitted)[0] / noise);
  report.log_evidence =
      posterior_->LogEvidence() * set_.weights.sum() / set_.weights.head(trust_.size()).sum();
  report.hyperparameters["noise_sd"] = std::sqrt(noise);
  return report;
}

}  // namespace gpserve
