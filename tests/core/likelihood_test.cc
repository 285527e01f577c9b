// Each likelihood's derivatives against finite differences, and each kernel's spectrum.
#include <gtest/gtest.h>

#include <boost/math/distributions/beta.hpp>
#include <boost/math/distributions/binomial.hpp>
#include <boost/math/quadrature/gauss.hpp>
#include <cmath>

#include "core/likelihood/binomial.h"
#include "core/likelihood/link.h"
#include "core/likelihood/logistic_density.h"
#include "core/likelihood/student_t.h"
#include "tests/core/dense_gp.h"

namespace gpserve {
namespace {

// Checks the gradient at the first row, and returns minus the Hessian there.
Matrix CheckGradient(const Likelihood& likelihood, const Marginals& f) {
  constexpr double kStep = 0.01;
  const Derivatives at = likelihood.At(0, f);
  Matrix bend(f.mean.cols(), f.mean.cols());
  for (Index k = 0; k < bend.rows(); ++k) {
    const Matrix step = kStep * Eigen::RowVectorXd::Unit(bend.rows(), k);
    const Derivatives up = likelihood.At(0, {f.mean + step, f.variance});
    const Derivatives down = likelihood.At(0, {f.mean - step, f.variance});
    EXPECT_NEAR(at.gradient(0, k), (up.value[0] - down.value[0]) / (2 * kStep), 1e-3);
    bend.row(k) = (down.gradient - up.gradient) / (2 * kStep);
  }
  return bend;
}

TEST(ClassLikelihood, DerivativesMatchFiniteDifferences) {
  Random random(1);
  for (const Link link : {Link::kProbit, Link::kLogit, Link::kSoftmax}) {
    const Index classes = link == Link::kSoftmax ? 4 : 2;
    const ClassLikelihood likelihood(link, Eigen::VectorXi::Ones(1), Vector::Ones(1),
                                     Vector::Ones(classes));
    for (const double variance : {0.0, 0.5, 9.0}) {
      const Marginals f{Normals(1, likelihood.functions(), random), Vector::Constant(1, variance)};
      EXPECT_NEAR(CheckGradient(likelihood, f).trace() / static_cast<double>(classes - 1),
                  likelihood.At(0, f).curvature[0], 1e-3);
    }
  }
}

TEST(NoiseLikelihood, HasTheCurvatureThatItsErrorsGiveOnAverage) {
  const Vector weights = Vector::Ones(1);
  NoiseLikelihood likelihood(weights);
  const Marginals f{Matrix::Zero(1, 1), Vector::Zero(1)};
  constexpr int kLevels = 2000;
  double bend = 0;
  for (int i = 0; i < kLevels; ++i) {
    const double error = StudentQuantile((i + 0.5) / kLevels, kStudentDegrees);
    likelihood.Observe(Vector::Constant(1, error * error * (1 - (2 / kStudentDegrees))),
                       Vector::Zero(1), 1);
    bend += CheckGradient(likelihood, f)(0, 0) / kLevels;
  }
  EXPECT_NEAR(likelihood.At(0, f).curvature[0], bend, 1e-3);
}

TEST(LogisticDensityLikelihood, GradientAndCouplingMatchFiniteDifferences) {
  Random random(7);
  const WarpedGrid grid = LayOutGrid(Form::kStretched, Base::kStudent, 64, 0, 0);
  // An exact value, a rounded one, and one behind a wall.
  for (const auto& [observed, allowed] : {std::pair<Span, Span>{{30.2F, 30.2F}, {-1, 64}},
                                          {{25.5F, 29.1F}, {-1, 64}},
                                          {{33, 33.5F}, {31.4F, 64}}}) {
    const LogisticDensityLikelihood likelihood({{observed}, {allowed}, Vector::Constant(1, 2)},
                                               grid, 6, {}, /*pooled=*/false);
    const Marginals f{0.3 * Normals(1, 6, random), Vector::Zero(1)};
    EXPECT_LT((CheckGradient(likelihood, f) - likelihood.Coupling(f.mean.cast<float>()))
                  .rowwise()
                  .norm()
                  .maxCoeff(),
              2e-3);
  }
}

TEST(Link, TheLogisticMixtureIsTheLogisticFunction) {
  const auto link = ClassLink::Of(Link::kLogit, 2);
  for (const double f : {-15.0, -4.0, -0.3, 0.0, 2.0, 9.0}) {
    Vector log_probabilities(2);
    link->LogProbabilities({&f, 1}, 0, SpanOf(log_probabilities));
    EXPECT_NEAR(log_probabilities[1], -std::log1p(std::exp(-f)), 1e-3);
    EXPECT_NEAR(log_probabilities[0], -std::log1p(std::exp(f)), 1e-3);
  }
}

TEST(Link, NoProbabilityIsClamped) {
  const double f = -100;
  Vector log_probabilities(2);
  ClassLink::Of(Link::kProbit, 2)->LogProbabilities({&f, 1}, 0, SpanOf(log_probabilities));
  EXPECT_NEAR(log_probabilities[1], -5000 - std::log(100) - kLogSqrtTwoPi - 1e-4, 1e-6);
}

TEST(BetaBinomial, IsABinomialAveragedOverItsChance) {
  constexpr double kTrials = 12;
  constexpr double kChance = 0.75;
  constexpr double kSize = 8;  // of the beta
  const BetaBinomial successes(kTrials, {std::log(kChance / (1 - kChance)), 0}, 1 / (kSize + 1));
  const boost::math::beta_distribution chance(kSize * kChance, kSize * (1 - kChance));
  for (int k = 0; k <= kTrials; ++k) {
    const auto joint = [&](double p) {
      return pdf(chance, p) * pdf(boost::math::binomial(kTrials, p), k);
    };
    EXPECT_NEAR(std::exp(successes.LogProbability(k)),
                (boost::math::quadrature::gauss<double, 20>::integrate(joint, 0, 1)), 1e-9);
  }
}

TEST(Spectrum, GivesTheKernelThatItNames) {
  constexpr double kLength = 0.02;
  constexpr Index kCosines = 20'000;
  const Matrix cosines =
      Cosines(Eigen::Vector3d(0.5, 0.5 + kLength, 0.5 + (2 * kLength)), kCosines).cast<double>();
  const double log_frequency = std::log(Spectrum::FrequencyOf(kLength));
  // The adaptive kernel comes first, and borrows another's spectrum.
  for (const KernelChoice& kernel : std::span(NamedKernels()).subspan(1)) {
    SCOPED_TRACE(kernel.shape);
    const Spectrum spectrum(kernel.spectrum, log_frequency, kCosines);
    const Vector covariance =
        cosines.transpose() * spectrum.sd.cwiseAbs2().cwiseProduct(cosines.col(0));
    // The constant cosine is left out, because normalising removes it; differences do not see it.
    const auto fall = [&](double r) {
      return 1 - dense::Correlation(*kernel.family, kernel.shape, r);
    };
    EXPECT_NEAR((covariance[0] - covariance[1]) / (covariance[0] - covariance[2]),
                fall(1) / fall(2), 1e-3);
    const Vector moved = Spectrum(kernel.spectrum, log_frequency + 1e-5, kCosines).sd;
    EXPECT_NEAR(spectrum.slope[20], std::log(moved[20] / spectrum.sd[20]) / 1e-5, 1e-3);
  }
}

}  // namespace
}  // namespace gpserve
