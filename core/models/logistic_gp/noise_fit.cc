#include "core/models/logistic_gp/noise_fit.h"

#include <algorithm>

#include "core/distribution/grid.h"

namespace gpserve {
namespace {

constexpr Index kLearningRows = 3000;
constexpr Index kLearningAnchors = 64;
constexpr Index kAnchors = 256;
constexpr double kLongestStep = 1.5;
constexpr int kMostSteps = 5;
// What one Student-t error says about the log of its variance.
constexpr double kInformation = kStudentDegrees / ((2 * kStudentDegrees) + 6);

}  // namespace

NoiseFit::NoiseFit(const TrainingSet& set, const CentreFit& centre, FitContext context)
    : set_(set),
      centre_(centre),
      context_(context),
      hyper_(KernelPrior(
          set, context.options,
          {.trend = Trend::kConstant, .amplitude = {-0.5, 2, -5, 2}, .offset_spread = 2})),
      fitted_(Vector::Zero(std::min(set.rows(), kHeadRows))) {
  hyper_.Fix(Hyperparameters::kTrendScale, 0);
  // What moves the centre is likely to move the noise.
  for (Index slot = Hyperparameters::kOffsets; slot < hyper_.size(); ++slot) {
    hyper_.Set(slot, centre.hyper()[slot] / 2);
  }
}

void NoiseFit::Rebuild(const Hyperparameters& hyper, const FloatMatrix& anchors, Index rows) {
  posterior_.reset();
  process_ = SparseProcess::Of(Basis(hyper.covariance(), anchors, Arithmetic::kSingle),
                               set_.First(rows), context_.job);
}

double NoiseFit::Step() {
  constexpr double kDegrees = kStudentDegrees;
  const Index n = process_->rows();
  const Eigen::ArrayXd noise = centre_.noise() * fitted_.head(n).array().exp();
  const Eigen::ArrayXd total = noise + centre_.residuals().variance.head(n).array();
  const Eigen::ArrayXd share = noise / total;
  const Eigen::ArrayXd ratio = centre_.residuals().squares.head(n).array() / total;
  // Where the noise is a small share of the error, its information is floored to keep steps short.
  const Eigen::ArrayXd information = kInformation * share.max(0.3).square();
  const Eigen::ArrayXd score = share * (((kDegrees + 1) * ratio / (kDegrees - 2 + ratio)) - 1) / 2;
  posterior_.emplace(*process_, Observations{fitted_.head(n).array() + (score / information),
                                             information, set_.weights.head(n)});
  const Vector change = posterior_->fitted() - fitted_.head(n);
  fitted_.head(n) += change.cwiseMax(-kLongestStep).cwiseMin(kLongestStep);
  return std::sqrt(change.squaredNorm() / static_cast<double>(n));
}

void NoiseFit::Learn(Climb climb) {
  const Index n = std::min(set_.rows(), kLearningRows);
  const FloatMatrix anchors =
      AnchorsFor(set_, set_.weights.head(n), hyper_, kLearningAnchors, context_);
  const auto refit = [&](const Hyperparameters& at) {
    Rebuild(at, anchors, n);
    Step();
    return posterior_->Gradient();
  };
  gpserve::Learn(refit, climb, context_.job, hyper_);
}

void NoiseFit::Solve() {
  const Index n = fitted_.size();
  const Index anchors = set_.dimensions() == 1 ? kAnchors / 2 : kAnchors;
  Rebuild(hyper_, AnchorsFor(set_, set_.weights.head(n), hyper_, anchors, context_), n);
  for (int step = 0; step < kMostSteps && Step() > 0.05; ++step) context_.job.Checkpoint();
}

std::shared_ptr<const Predictor> NoiseFit::Export() const {
  return Predictor::Of(process_->basis().Expand(posterior_->w()));
}

Report NoiseFit::Describe() const {
  return DescribeKernel(set_, process_->covariance(), process_->anchors().rows(),
                        kInformation * ColumnVariances(fitted_)[0]);
}

}  // namespace gpserve
