#include "core/inference/mcmc/reparameterisation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/special.h"

namespace gpserve {

// Of the mean. SparseProcess::Gram skips rows with much less say, and the map must agree with it.
constexpr double kLeastLambda = 1e-3;
constexpr Index kFirstRows = 8;

// With A the precision, w = mean + deviation, where A deviation is the sum of the perturbations.
struct Reparameterisation::Workings {
  const Matrix& w;
  const Matrix& deviation;
  ConstView<double> prior_noise;
  const Matrix& site_noise;
  const Matrix& gp;    // f less the offset
  const Matrix& by_f;  // the gradient of the log likelihood
  const Matrix& step;  // A^-1 times the gradient of the log posterior in w
};

Reparameterisation::Reparameterisation(const SamplingProblem& problem, Hyperparameters hyper,
                                       Job& job)
    : problem_(problem),
      hyper_(std::move(hyper)),
      outputs_(problem.likelihood.OutputsAt(hyper_)),
      process_(SparseProcess::Of(Basis(hyper_.covariance(), problem.anchors, Arithmetic::kSingle),
                                 problem.x, job)),
      lambda_(problem.lambda.cwiseMax(kLeastLambda * problem.lambda.mean()) / Square(SiteScale())),
      nu_(problem.nu / SiteScale()),
      root_(problem.root * outputs_.scale.asDiagonal()),
      freedom_(Vector::Zero(root_.cols())) {
  nu_.noalias() -= lambda_ * ((problem.root * outputs_.offset).transpose() * problem.root);
  const Matrix gram = process_->Gram(lambda_);
  if (root_.isIdentity()) {
    precision_ = std::make_unique<SharedPrecision>(gram, root_.cols(), job);
  } else {
    auto coupled = std::make_unique<KroneckerPrecision>(Decompose(gram), root_.transpose() * root_);
    freedom_ = coupled->DegreesOfFreedom();
    precision_ = std::move(coupled);
  }
  mean_ = precision_->Solve(process_->TransposeTimes(nu_) * outputs_.scale.asDiagonal());
}

double Reparameterisation::SiteScale() const {
  return std::pow(hyper_.covariance().amplitude / problem_.mode.covariance().amplitude,
                  problem_.stretch);
}

Reparameterisation::Point Reparameterisation::At(const Matrix& noise, bool with_hyper) const {
  const Index terms = mean_.rows();
  const Index rows = process_->rows();
  const auto scale = outputs_.scale.asDiagonal();
  const Vector site_scale = lambda_.cwiseSqrt();
  const Matrix site_noise = site_scale.asDiagonal() * noise.bottomRows(rows);
  const Matrix perturbation = noise.topRows(terms) + (process_->TransposeTimes(site_noise) * root_);
  const Matrix deviation = precision_->Solve(perturbation);

  Point point;
  point.w = mean_ + deviation;
  const Matrix gp = process_->Times(point.w * scale);
  FloatMatrix f = (gp.rowwise() + outputs_.offset.transpose()).cast<float>();
  point.first_f = f.topRows(std::min(rows, kFirstRows)).cast<double>();
  point.log_likelihood = problem_.likelihood.Differentiate(0, f);
  const Matrix by_f = f.cast<double>();

  // The exact posterior of w, over the Gaussian that the map gives it, times the noise's own.
  const double log_gaussian =
      (precision_->LogDeterminant() - perturbation.cwiseProduct(deviation).sum()) / 2;
  point.height = hyper_.LogPrior() + point.log_likelihood - (point.w.squaredNorm() / 2) -
                 log_gaussian - (noise.squaredNorm() / 2);

  const Matrix step = precision_->Solve((process_->TransposeTimes(by_f) * scale) - point.w);
  const Matrix pull = step + deviation;
  point.by_noise.resize(noise.rows(), noise.cols());
  point.by_noise << pull - noise.topRows(terms),
      (site_scale.asDiagonal() * process_->Times(pull * root_.transpose())) -
          noise.bottomRows(rows);
  if (with_hyper) {
    point.by_hyper =
        HyperGradient({point.w, deviation, noise.topRows(terms), site_noise, gp, by_f, step});
  }
  return point;
}

Vector Reparameterisation::HyperGradient(const Workings& at) const {
  const auto scale = outputs_.scale.asDiagonal();
  const Index functions = at.w.cols();
  const Matrix pull = at.step + at.deviation;

  // Psi enters through f, through the sites' mean, through their noise, and through A.
  Matrix residual(process_->rows(), 3 * functions);
  residual << at.by_f, nu_, at.site_noise;
  Matrix weights(at.w.rows(), 3 * functions);
  weights << at.w * scale, at.step * scale, pull * root_.transpose();

  // Both sums below have the form w step^T + step w^T + deviation deviation^T, and then more.
  const auto through_precision = [](const Matrix& w, const Matrix& step, const Matrix& deviation) {
    const Matrix cross = w * step.transpose();
    return Matrix(cross + cross.transpose() + (deviation * deviation.transpose()));
  };
  const Matrix rooted_step = at.step * root_.transpose();
  auto [spread, inner] = precision_->SumOverFunctions();
  spread +=
      through_precision(at.w * root_.transpose(), rooted_step, at.deviation * root_.transpose());
  inner = through_precision(at.w, at.step, at.deviation) - inner;
  inner.noalias() += at.w * at.w.transpose();
  inner.noalias() -= pull * at.prior_noise.transpose();
  // The whitening is triangular, so only this triangle of the transposed product moves it.
  Symmetrise(inner);

  const CovarianceGradient by = process_->PullBack({residual, weights, lambda_, spread, inner});
  const Vector by_sites_offset =
      -(rooted_step * problem_.root).transpose() * process_->TransposeTimes(lambda_);
  const Vector by_offset = at.by_f.colwise().sum().transpose() + by_sites_offset;
  // Shrinking the sites does to the map what enlarging Psi and the offset would.
  const double by_shrinking = by.amplitude + by.trend_scale + by_sites_offset.dot(outputs_.offset) -
                              at.by_f.cwiseProduct(at.gp).sum();
  Vector gradient = InSlots(by);
  gradient[Hyperparameters::kAmplitude] +=
      by_offset.dot(outputs_.offset_slope) - (problem_.stretch * by_shrinking);
  const Vector by_scale = (at.w.cwiseProduct(at.w + (2 * at.step)) + at.deviation.cwiseAbs2() -
                           pull.cwiseProduct(at.prior_noise))
                              .colwise()
                              .sum();
  gradient[Hyperparameters::kFrequency] = (by_scale - freedom_).dot(outputs_.scale_slope);
  return gradient + hyper_.LogPriorGradient();
}

}  // namespace gpserve
