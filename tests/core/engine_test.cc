// The mathematics of the engine, each part against something independent of it.
#include <gtest/gtest.h>

#include <Eigen/Cholesky>
#include <cmath>
#include <numbers>

#include "core/inference/expectation_propagation.h"
#include "core/inference/gaussian_posterior.h"
#include "core/likelihood/logistic_density.h"
#include "core/math/random.h"
#include "core/math/special.h"
#include "core/models/classifier/classifier.h"
#include "core/process/exact_process.h"
#include "core/process/local_process.h"
#include "core/process/sparse_process.h"
#include "core/train/trainer.h"

namespace gpserve {
namespace {

using Family = Profile::Family;
using Slot = Hyperparameters::Slot;

Matrix RandomMatrix(Index rows, Index columns, Random& random) {
  return Matrix::NullaryExpr(rows, columns, [&] { return random.Normal(); });
}

// The kernels from their definitions: the Matern through the Bessel function.
double Correlation(Profile profile, double r) {
  const double s = profile.smoothness;
  if (profile.family == Family::kSquaredExponential) return std::exp(-r * r / 2);
  if (profile.family == Family::kRounded)
    return std::exp(s - std::sqrt((s * s) + ((1 + s) * r * r)));
  const double u = std::sqrt(2 * s) * r;
  return r == 0 ? 1
                : std::pow(2, 1 - s) / std::tgamma(s) * std::pow(u, s) * std::cyl_bessel_k(s, u);
}

Matrix DenseCovariance(const Covariance& prior, const FloatMatrix& a, const FloatMatrix& b) {
  Matrix dense(a.rows(), b.rows());
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = 0; j < b.rows(); ++j) {
      const Vector gap = (a.row(i).cast<double>() - b.row(j).cast<double>()).transpose();
      dense(i, j) = (Square(prior.amplitude) *
                     Correlation(prior.profile, gap.cwiseProduct(prior.inverse_lengths).norm())) +
                    (prior.trend == Trend::kConstant ? Square(prior.trend_scale) : 0);
    }
  }
  return dense;
}

Hyperparameters SomeHyperparameters(Profile profile, Trend trend, Index dimensions,
                                    Random& random) {
  Hyperparameters hyper(profile, trend, dimensions);
  for (Index slot = 0; slot < hyper.size(); ++slot) {
    if (slot != Slot::kSmoothness) hyper.SetPrior(slot, {0.3 * random.Normal(), 1});
  }
  return hyper;
}

std::vector<Layout> SomeLayouts(const FloatMatrix& x) {
  return {FloatMatrix(x.topRows(x.rows() / 3)), AllRows(),
          SplitIntoNeighbourhoods(x, Vector::Ones(x.cols()), x.rows() / 2)};
}

template <typename EvidenceAt>
void ExpectGradientMatches(const Hyperparameters& hyper, const EvidenceAt& evidence_at,
                           double tolerance) {
  constexpr double kStep = 1e-3;
  const Vector gradient = evidence_at(hyper).gradient;
  for (Index slot = 0; slot < hyper.size(); ++slot) {
    if (!hyper.is_free(slot)) continue;
    Hyperparameters up = hyper;
    Hyperparameters down = hyper;
    up.Set(slot, hyper[slot] + kStep);
    down.Set(slot, hyper[slot] - kStep);
    const double numeric = (evidence_at(up).value - evidence_at(down).value) / (2 * kStep);
    EXPECT_NEAR(gradient[slot], numeric, tolerance * (1 + std::abs(numeric))) << "slot " << slot;
  }
}

// The two ways to compute the GP whose anchors are all its rows.
class WholeGp : public testing::TestWithParam<bool> {
 protected:
  std::unique_ptr<Process> On(const Covariance& prior, Features x) {
    if (GetParam()) return ExactProcess(prior, Arithmetic::kDouble, x, job_);
    return SparseProcess::Of(Basis(prior, x, Arithmetic::kDouble), x, job_);
  }

  Job job_;
};
INSTANTIATE_TEST_SUITE_P(, WholeGp, testing::Bool(),
                         [](const auto& form) { return form.param ? "Exact" : "OnABasis"; });

TEST_P(WholeGp, RegressionIsTheDenseTextbookGp) {
  Random random(2);
  const FloatMatrix x = RandomMatrix(40, 3, random).cast<float>();
  const FloatMatrix fresh = (2 * RandomMatrix(7, 3, random)).cast<float>();
  const Vector y = RandomMatrix(40, 1, random);
  constexpr double kNoise = 0.1;
  for (const Profile profile : {Profile{Family::kSquaredExponential}, Profile{Family::kMatern, 0.5},
                                Profile{Family::kMatern, 1.5}, Profile{Family::kMatern, 2.5},
                                Profile{Family::kMatern, 5.5}, Profile{Family::kRounded, 0.4}}) {
    SCOPED_TRACE(profile.smoothness);
    const Covariance prior = SomeHyperparameters(profile, Trend::kConstant, 3, random).covariance();
    const auto process = On(prior, x);
    const GaussianPosterior posterior(*process,
                                      {y, Vector::Constant(40, 1 / kNoise), Vector::Ones(40)});
    const auto [mean, variance] = Predictor::Of(posterior.Expand())->At(fresh);

    const Eigen::LLT<Eigen::MatrixXd> dense(DenseCovariance(prior, x, x) +
                                            (kNoise * Matrix::Identity(40, 40)));
    const Matrix inverse = dense.solve(Eigen::MatrixXd::Identity(40, 40));
    const Matrix across = DenseCovariance(prior, fresh, x);
    const Vector alpha = inverse * y;
    const Matrix covariance =
        DenseCovariance(prior, fresh, fresh) - (Matrix(across * inverse) * across.transpose());
    EXPECT_LT((mean - (across * alpha)).norm(), 1e-5);
    EXPECT_LT((variance - covariance.diagonal()).norm(), 1e-5);
    EXPECT_NEAR(posterior.LogEvidence(),
                (-y.dot(alpha) / 2) - dense.matrixLLT().diagonal().array().log().sum() -
                    (40 * kLogSqrtTwoPi),
                1e-4);
    EXPECT_LT((posterior.LeaveOneOut().mean - (y - alpha.cwiseQuotient(inverse.diagonal()))).norm(),
              1e-4);
  }
}

TEST(Regression, EvidenceGradientMatchesFiniteDifferences) {
  Job job;
  Random random(3);
  const FloatMatrix x = RandomMatrix(60, 3, random).cast<float>();
  const Vector y = RandomMatrix(60, 1, random);
  const Vector weights = 1 + RandomMatrix(60, 1, random).array().abs();
  for (const Profile profile : {Profile{Family::kSquaredExponential}, Profile{Family::kMatern, 0.8},
                                Profile{Family::kMatern, 2.2}, Profile{Family::kRounded, 0.4}}) {
    SCOPED_TRACE(profile.smoothness);
    Hyperparameters hyper = SomeHyperparameters(profile, Trend::kLinear, 3, random);
    if (profile.smoothness > 0)
      hyper.SetPrior(Slot::kSmoothness, {std::log(profile.smoothness), 1});
    for (const Layout& layout : SomeLayouts(x)) {
      SCOPED_TRACE(layout.index());
      const auto evidence = [&](const Hyperparameters& at) {
        const auto process = ProcessOn(layout, at.covariance(), Arithmetic::kDouble, x, job);
        return GaussianPosterior(*process,
                                 {y, Vector::Constant(60, std::exp(-at[Slot::kNoise])), weights})
            .Gradient();
      };
      ExpectGradientMatches(hyper, evidence, 1e-4);
    }
  }
}

TEST(Neighbourhoods, AreCompactAndIndependent) {
  Job job;
  Random random(9);
  FloatMatrix x = RandomMatrix(90, 2, random).cast<float>();
  x.col(1) *= 100;
  const Covariance prior{{Family::kMatern, 2.5}, Eigen::Vector2d(1, 1e-5)};
  const Vector y = RandomMatrix(90, 1, random);
  const Neighbourhoods parts = SplitIntoNeighbourhoods(x, prior.inverse_lengths, 40);
  ASSERT_EQ(parts.size(), 3);

  double evidence = -90 * kLogSqrtTwoPi;
  Eigen::ArrayXi seen = Eigen::ArrayXi::Zero(90);
  for (const std::vector<Index>& rows : parts) {
    seen(rows) += 1;
    // Only the first feature counts, so no row of another part lies among these.
    const FloatMatrix own = x(rows, Eigen::indexing::all);
    const auto along = x.col(0).array();
    EXPECT_EQ((along >= own.col(0).minCoeff() && along <= own.col(0).maxCoeff()).count(), 30);
    const Eigen::LLT<Eigen::MatrixXd> dense(DenseCovariance(prior, own, own) +
                                            Matrix::Identity(30, 30));
    const Vector target = y(rows);
    evidence -=
        (target.dot(dense.solve(target)) / 2) + dense.matrixLLT().diagonal().array().log().sum();
  }
  EXPECT_TRUE((seen == 1).all());
  const auto process = LocalProcess(prior, x, parts, job);
  EXPECT_NEAR(GaussianPosterior(*process, {y, Vector::Ones(90), Vector::Ones(90)}).LogEvidence(),
              evidence, 1e-8);
}

TEST(Regression, RowsBeyondTheDesignGiveTheSameMeanAsIfTheyWereInIt) {
  Job job;
  Random random(4);
  const FloatMatrix x = RandomMatrix(4000, 2, random).cast<float>();
  const Observations all{
      x.col(0).cast<double>().array().sin() + (0.3 * RandomMatrix(4000, 1, random).array()),
      Vector::Constant(4000, 11), Vector::Ones(4000)};
  const Basis basis({{Family::kMatern, 2.5}, Vector::Constant(2, 0.5)}, x.topRows(30),
                    Arithmetic::kSingle);
  const auto whole = SparseProcess::Of(basis, x, job);
  const auto head = SparseProcess::Of(basis, x.topRows(800), job);
  const Vector exact = GaussianPosterior(*whole, all).fitted().head(800);
  GaussianPosterior posterior(*head,
                              {all.target.head(800), all.lambda.head(800), all.weights.head(800)});
  const double before = (posterior.fitted() - exact).norm();
  posterior.Extend(x, all);
  EXPECT_LT((posterior.fitted() - exact).norm(), before / 5);
}

ExpectationPropagation Converged(const LabelledRows& rows, const Process& process,
                                 Inference inference, Job& job) {
  const Index n = process.rows();
  ExpectationPropagation sites(rows, inference, Vector::Zero(rows.link->functions()),
                               {Matrix::Zero(n, rows.link->functions()), Vector::Ones(n)}, job);
  for (int sweep = 0; sweep < 60; ++sweep) sites.Sweep(process, /*with_missed=*/false);
  return sites;
}

TEST_P(WholeGp, ExpectationPropagationMatchesBruteForceIntegrationOnThreePoints) {
  FloatMatrix x(3, 1);
  x << -1, 0, 0.7F;
  const Covariance prior{{Family::kSquaredExponential}, Vector::Ones(1), 1.5};
  const auto process = On(prior, x);
  const Eigen::Matrix3d root = Eigen::MatrixXd(DenseCovariance(prior, x, x)).llt().matrixL();
  for (const Link link : {Link::kProbit, Link::kLogit}) {
    const LabelledRows rows{ClassLink::Of(link, 2), Eigen::Vector3i(0, 1, 1), Vector::Ones(3),
                            Vector::Constant(2, 0.5)};
    const ExpectationPropagation sites = Converged(rows, *process, Inference::kEp, job_);

    constexpr int kSide = 49;
    constexpr double kStep = 0.25;
    const auto node = [](int i) { return ((i % kSide) * kStep) - 6; };
    double evidence = 0;
    Eigen::Vector3d mean = Eigen::Vector3d::Zero();
    for (int i = 0; i < kSide * kSide * kSide; ++i) {
      const Eigen::Vector3d z(node(i), node(i / kSide), node(i / (kSide * kSide)));
      const Eigen::Vector3d f = root * z;
      double mass = 1;
      for (Index k = 0; k < 3; ++k) {
        const double margin = rows.labels[k] == 1 ? f[k] : -f[k];
        mass *= kStep * std::exp(NormalLogPdf(z[k])) *
                (link == Link::kProbit ? NormalCdf(margin) : 1 / (1 + std::exp(-margin)));
      }
      evidence += mass;
      mean += mass * f;
    }
    EXPECT_NEAR(sites.log_evidence(), std::log(evidence), 5e-3);
    EXPECT_LT((sites.f() - Vector(mean / evidence)).norm(), 0.01);
  }
}

TEST(ExpectationPropagation, EvidenceGradientMatchesFiniteDifferences) {
  Job job;
  Random random(5);
  const FloatMatrix x = RandomMatrix(50, 2, random).cast<float>();
  const LabelledRows rows{ClassLink::Of(Link::kProbit, 2), (x.col(0).array() > 0.5F).cast<int>(),
                          Vector::Ones(50), Eigen::Vector2d(0.7, 0.3)};
  const Hyperparameters hyper =
      SomeHyperparameters({Family::kMatern, 1.5}, Trend::kNone, 2, random);
  for (const Layout& layout : SomeLayouts(x)) {
    SCOPED_TRACE(layout.index());
    const auto evidence = [&](const Hyperparameters& at) {
      const auto process = ProcessOn(layout, at.covariance(), Arithmetic::kDouble, x, job);
      return Converged(rows, *process, Inference::kEp, job).Gradient(*process);
    };
    ExpectGradientMatches(hyper, evidence, 1e-3);
  }
}

TEST_P(WholeGp, LaplaceFindsTheModeOfASoftmaxPosterior) {
  Random random(6);
  const FloatMatrix x = RandomMatrix(30, 2, random).cast<float>();
  const Eigen::VectorXi labels =
      (x.col(0).array() > 0).cast<int>() + (x.col(1).array() > 0).cast<int>();
  const LabelledRows rows{ClassLink::Of(Link::kSoftmax, 3), labels, Vector::Ones(30),
                          Vector::Constant(3, 1.0 / 3)};
  const auto process = On({{Family::kMatern, 2.5}, Vector::Ones(2), 2}, x);
  const ExpectationPropagation sites = Converged(rows, *process, Inference::kLaplace, job_);

  // At the mode, f = K (indicators - probabilities).
  const Matrix& f = sites.f();
  Matrix pull = -f.array().exp();
  for (Index i = 0; i < 30; ++i) {
    pull.row(i) /= -pull.row(i).sum();
    pull(i, labels[i]) += 1;
  }
  EXPECT_LT((f - (DenseCovariance(process->covariance(), x, x) * pull)).norm(), 1e-3);
}

TEST(ExactProcess, HasTheGradientOfABasisOnEveryRowWithSeveralFunctionsAndSilentRows) {
  Job job;
  Random random(10);
  const FloatMatrix x = RandomMatrix(70, 3, random).cast<float>();
  const Covariance prior =
      SomeHyperparameters({Family::kRounded, 0.4}, Trend::kConstant, 3, random).covariance();
  Vector lambda = RandomMatrix(70, 1, random).cwiseAbs();
  lambda.head(5).setZero();
  const Matrix nu = RandomMatrix(70, 4, random);
  const auto describe = [&](const Layout& layout) {
    const auto process = ProcessOn(layout, prior, Arithmetic::kDouble, x, job);
    const auto posterior = process->Given(lambda);
    const Matrix w = posterior->Weights(nu);
    const Matrix residual = nu - (lambda.asDiagonal() * process->Times(w));
    return std::pair(InSlots(posterior->Gradient(w, residual, 3)), posterior->Variances());
  };
  const auto [gradient, variances] = describe(AllRows());
  const auto [expected_gradient, expected_variances] = describe(x);
  EXPECT_TRUE(gradient.isApprox(expected_gradient, 1e-5));
  EXPECT_TRUE(variances.isApprox(expected_variances, 1e-5));
}

TEST(Classifier, TheBandOfOneGaussianIsThatOfItsDraws) {
  Random random(11);
  const FloatMatrix x = RandomMatrix(20, 2, random).cast<float>();
  const auto process = ExactProcess({{Family::kMatern, 2.5}, Vector::Ones(2), 2},
                                    Arithmetic::kDouble, x, Job::Inline());
  const auto posterior = process->Given(Vector::Ones(20));
  const auto predictor =
      Predictor::Of(posterior->Expand(posterior->Weights(RandomMatrix(20, 1, random))));
  const Vector frequencies = Eigen::Vector2d(0.5, 0.5);
  const Classifier::Member half{0.5, predictor, Vector::Ones(1)};
  for (const Link link : {Link::kProbit, Link::kLogit}) {
    const Classifier one(link, frequencies, {{1, predictor, Vector::Ones(1)}});
    const Classifier drawn(link, frequencies, {half, half});
    for (Index i = 0; i < x.rows(); ++i) {
      const Matrix gaps = one.Band(x.middleRows(i, 1), 0.8) - drawn.Band(x.middleRows(i, 1), 0.8);
      EXPECT_LT(gaps.cwiseAbs().maxCoeff(), 0.01);
    }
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

TEST(LogisticDensityLikelihood, GradientAndCouplingMatchFiniteDifferences) {
  Random random(7);
  const WarpedGrid process = LayOutGrid(Form::kStretched, Base::kStudent, 64, 0, 0);
  const FloatMatrix cosines = Cosines(process.t, 6);
  // An exact value, a rounded one, and one behind a wall.
  for (const auto& [observed, allowed] : {std::pair<Span, Span>{{30.2F, 30.2F}, {-1, 64}},
                                          {{25.5F, 29.1F}, {-1, 64}},
                                          {{33, 33.5F}, {31.4F, 64}}}) {
    const GridRows rows{{observed}, {allowed}, Vector::Constant(1, 2)};
    const LogisticDensityLikelihood likelihood(rows, process.grid, cosines, /*pooled=*/false);
    const FloatMatrix f = (0.3 * RandomMatrix(1, 6, random)).cast<float>();
    FloatMatrix gradient = f;
    likelihood.Differentiate(0, gradient);
    const Matrix coupling = likelihood.Coupling(f);
    for (Index k = 0; k < 6; ++k) {
      constexpr float kStep = 0.01F;
      FloatMatrix up = f + (kStep * Eigen::RowVectorXf::Unit(6, k));
      FloatMatrix down = f - (kStep * Eigen::RowVectorXf::Unit(6, k));
      const double rise = likelihood.Differentiate(0, up) - likelihood.Differentiate(0, down);
      EXPECT_NEAR(gradient(0, k), rise / (2 * kStep), 2e-3);
      EXPECT_LT((((down - up).cast<double>() / (4 * kStep)) - coupling.row(k)).norm(), 2e-3);
    }
  }
}

TEST(Spectrum, GivesTheKernelThatItNames) {
  constexpr double kLength = 0.05;
  const Eigen::Vector3d t(0.5, 0.5 + kLength, 0.5 + (2 * kLength));
  const Matrix cosines = Cosines(t, 400).cast<double>();
  for (const auto& [kernel, profile] :
       {std::pair{Kernel::kSe, Profile{Family::kSquaredExponential}},
        {Kernel::kMatern52, {Family::kMatern, 2.5}},
        {Kernel::kMatern32, {Family::kMatern, 1.5}}}) {
    const Vector sd = Spectrum(kernel, std::log(Spectrum::FrequencyOf(kLength)), 400).sd;
    const Vector covariance = cosines.transpose() * sd.cwiseAbs2().cwiseProduct(cosines.col(0));
    // The constant cosine is left out, because normalising removes it; differences do not see it.
    EXPECT_NEAR((covariance[0] - covariance[1]) / (covariance[0] - covariance[2]),
                (1 - Correlation(profile, 1)) / (1 - Correlation(profile, 2)), 1e-3);
  }
}

TEST(KroneckerPrecision, SolvesTheFullSystem) {
  Random random(8);
  const Matrix left = RandomMatrix(5, 5, random);
  const Matrix right = RandomMatrix(4, 4, random);
  const Matrix gram = left * left.transpose();
  const Matrix coupling = right * right.transpose();
  const Matrix b = RandomMatrix(5, 4, random);
  const Matrix w = KroneckerPrecision(Decompose(gram), coupling).Solve(b);
  EXPECT_LT((w + (Matrix(gram * w) * coupling) - b).norm(), 1e-3);
}

}  // namespace
}  // namespace gpserve
