#include "core/inference/laplace.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpserve {
namespace {

constexpr Index kBlock = 256;
constexpr Index kCouplingRows = 1000;
constexpr Index kScoredRows = 4000;
constexpr double kOvershoot = 0.1;  // nats for each row

double LogPosterior(const Slope& log_likelihood, const Matrix& w) {
  return log_likelihood.value - (w.squaredNorm() / 2);
}

}  // namespace

Laplace::Laplace(const TrainingSet& set, const Likelihood& likelihood, Job& job)
    : Approximation(set, likelihood, job) {
  sites_.coupling = likelihood.Coupling(FloatMatrix::Zero(1, likelihood.functions()));
}

void Laplace::UseProcess(const Layout& layout, const Hyperparameters& hyper, Index rows) {
  ForgetHeldOut();
  process_.reset();  // so that two never take memory together
  process_ = SparseProcess::Of(Basis(hyper.covariance(), layout.anchors(), layout.arithmetic, job_),
                               set_.First(pooled() ? 1 : rows), job_);
  const Vector& weights = likelihood_.weights();
  sites_.lambda = pooled() ? Vector::Constant(1, weights.sum()) : Vector(weights.head(rows));
  outputs_ = likelihood_.OutputsAt(hyper);
  fitted_at_ = hyper.values();
  precision_.emplace(Decompose(process_->Gram(sites_.lambda), job_), ScaledCoupling());
}

Matrix Laplace::SiteMean() const {
  return precision_->Solve(process_->TransposeTimes(sites_.nu) * scale().asDiagonal());
}

Slope Laplace::LogLikelihood(const Matrix& w, bool streamed) const {
  const auto of_rows = [&](Index first, View<float> f) {
    return likelihood_.Differentiate(first, f);
  };
  const Matrix scaled = w * scale().asDiagonal();
  Slope slope = streamed ? process_->Streamed(set_.x, of_rows, scaled)
                         : process_->LogLikelihood(of_rows, scaled);
  slope.gradient *= scale().asDiagonal();
  return slope;
}

double Laplace::Fit(const Layout& layout, const Hyperparameters& hyper, Index rows,
                    StoppingRule stopping, Job* clock) {
  UseProcess(layout, hyper, rows);
  w_ = sites_.nu.size() > 0 ? SiteMean() : Matrix::Zero(process_->basis().size(), scale().size());

  // The mean that the sites give is a Newton step on an approximate Hessian, which can overshoot
  // wildly. So the search starts from the best of it, a half of it, a quarter, and so on. By
  // concavity, a half can be better only if the slope leads back towards 0.
  const double weight = sites_.lambda.sum();
  Slope start = LogLikelihood(w_);
  while ((start.gradient - w_).cwiseProduct(w_).sum() < -kOvershoot * weight) {
    Slope half = LogLikelihood(w_ / 2);
    if (!(LogPosterior(half, w_ / 2) > LogPosterior(start, w_))) break;
    w_ /= 2;
    start = std::move(half);
  }
  const ModeSearch search{stopping.most_steps,
                          stopping.tolerance + (stopping.tolerance_for_each_row * weight), INFINITY,
                          clock};
  const double height =
      FindMode([&](const Matrix& w) { return LogLikelihood(w); }, std::move(start),
               [&](const Matrix& b) { return precision_->Solve(b); }, search, w_);
  UpdateSites();
  precision_ = KroneckerPrecision(precision_->gram(), ScaledCoupling());
  return height;
}

void Laplace::UpdateSites() {
  FloatMatrix f = process_->Times(w_ * scale().asDiagonal()).cast<float>();
  sites_.coupling = likelihood_.Coupling(f.topRows(std::min(f.rows(), kCouplingRows)));
  const FloatMatrix coupling = sites_.coupling.cast<float>();
  sites_.nu.resize(f.rows(), f.cols());
  ForBlocks(job_, f.rows(), kBlock, [&](Index first, Index count) {
    auto block = f.middleRows(first, count);
    const FloatMatrix held = sites_.lambda.segment(first, count).cast<float>().asDiagonal() *
                             FloatMatrix(block * coupling);
    likelihood_.Differentiate(first, block);
    sites_.nu.middleRows(first, count) = (block + held).cast<double>();
  });
}

Evidence Laplace::Evaluate(const Layout& layout, const Hyperparameters& hyper,
                           StoppingRule stopping) {
  const double height = Fit(layout, hyper, layout.rows, stopping, nullptr);
  // The gradient is exact at the mean that the sites give, even if that is not quite the mode.
  const auto& [lambda, nu, coupling] = sites_;
  const Matrix w = SiteMean();
  const Matrix held = process_->Times(Matrix(w * scale().asDiagonal()) * coupling);
  const Matrix residual = (nu - (lambda.asDiagonal() * held)) * scale().asDiagonal();
  Vector gradient =
      InSlots(SiteGradient(*process_, precision_->SumOverFunctions(), lambda, w, residual));
  gradient[Hyperparameters::kFrequency] =
      (w.colwise().squaredNorm() - precision_->DegreesOfFreedom()).dot(outputs_.scale_slope);
  return {height - (precision_->LogDeterminant() / 2), std::move(gradient)};
}

void Laplace::Condition(const Layout& layout, const Hyperparameters& hyper, StoppingRule stopping) {
  Fit(layout, hyper, sites_.nu.size() > 0 ? sites_.nu.rows() : layout.rows, stopping, &job_);
}

void Laplace::TakeRows(const Layout& layout, const Hyperparameters& hyper, StoppingRule stopping) {
  if (pooled()) return;
  if (hyper.values() != fitted_at_) Condition(layout, hyper, stopping);
  if (layout.rows == process_->rows()) return;
  UseProcess(layout, hyper, layout.rows);
  UpdateSites();
}

void Laplace::FollowFunctions(const Hyperparameters& hyper) {
  outputs_ = likelihood_.OutputsAt(hyper);
  w_.conservativeResizeLike(Matrix::Zero(w_.rows(), scale().size()));
  UpdateSites();
  precision_ = KroneckerPrecision(precision_->gram(), ScaledCoupling());
}

void Laplace::Stream() {
  const Vector& weights = likelihood_.weights();
  if (pooled() || weights.size() == process_->rows()) return;
  HeldOutScores();  // they are of the rows that are held, so they are worked out first
  Eigensystem gram = precision_->gram();
  gram.values *= weights.sum() / sites_.lambda.sum();
  precision_.emplace(std::move(gram), ScaledCoupling());
  FindStreamedMode([&](const Matrix& w) { return LogLikelihood(w, /*streamed=*/true); },
                   *precision_, weights.sum(), job_, w_);
}

double Laplace::LogEvidenceForEachRow() const {
  return (LogPosterior(LogLikelihood(w_), w_) - (precision_->LogDeterminant() / 2)) /
         sites_.lambda.sum();
}

double Laplace::SignalToNoise() const {
  const Eigensystem& coupling = precision_->coupling();
  const Matrix rotated =
      process_->Times(w_ * coupling.vectors.transpose(), std::min(process_->rows(), kScoredRows));
  return ColumnVariances(rotated).dot(coupling.values);
}

// One Newton step takes each row out again, in the coordinates where the precision is diagonal.
Marginals Laplace::LeaveOneOut() const {
  const Index n = std::min(pooled() ? likelihood_.weights().size() : process_->rows(), kScoredRows);
  const auto at_rows = [&](const Matrix& w) -> Matrix {
    return pooled() ? process_->Times(w).replicate(n, 1) : process_->Times(w, n);
  };
  Marginals held_out{at_rows(w_ * scale().asDiagonal()), Vector::Zero(n)};
  const Vector own = likelihood_.weights().head(n).cwiseMin(pooled() ? 1 : kMostCopiesLeftOut);
  const Matrix rotation = precision_->coupling().vectors * scale().asDiagonal();
  const Matrix variance =
      at_rows(precision_->gram().vectors.transpose()).cwiseAbs2() * precision_->variances();
  const Matrix leverage = Vector(SumOverClusters(set_.clusters, own)).asDiagonal() * variance *
                          precision_->coupling().values.asDiagonal();
  Matrix step =
      SumOverClusters(set_.clusters, own.asDiagonal() * likelihood_.At(0, held_out).gradient) *
      rotation.transpose();
  step.array() *= variance.array() / (1 - leverage.array()).max(0.05);

  held_out.mean -= step * rotation;
  return held_out;
}

}  // namespace gpserve
