// The approximations, each against something independent of it.
#include <gtest/gtest.h>

#include <Eigen/Cholesky>
#include <cmath>

#include "core/inference/exact.h"
#include "core/inference/expectation_propagation.h"
#include "core/likelihood/link.h"
#include "core/models/classifier/classifier.h"
#include "tests/core/dense_gp.h"

namespace gpserve {
namespace {

using Slot = Hyperparameters::Slot;
using Cavity = ExpectationPropagation::Cavity;
using dense::SomeHyperparameters;

constexpr StoppingRule kThorough{60, 0};

TrainingSet SomeRows(Index rows, Index features, Random& random) {
  return {Normals<float>(rows, features, random), Vector::Ones(rows), {}};
}

Hyperparameters Fixed(const KernelChoice& kernel, Index features, double amplitude) {
  Hyperparameters hyper(Covariance::Of(kernel, features));
  hyper.Fix(Slot::kAmplitude, std::log(amplitude));
  return hyper;
}

// A regression of y, taken as it is.
struct Regressed {
  Regressed(const TrainingSet& set, const Vector& y, Index held)
      : target({}, Valued(y)),
        likelihood(target, set.weights, held, /*robust=*/false),
        exact(set, likelihood, Job::Inline()) {}

  static std::vector<WeightedValue> Valued(const Vector& y) {
    std::vector<WeightedValue> values;
    for (const double value : y) values.push_back({value, 1});
    return values;
  }

  NumericTarget target;
  GaussianLikelihood likelihood;
  ExactInference exact;
};

// The two ways to compute the GP whose anchors are all its rows.
class WholeGp : public testing::TestWithParam<bool> {
 protected:
  static Layout On(const FloatMatrix& x) {
    return GetParam() ? Layout{x.rows(), Layout::AllAtOnce(), Arithmetic::kDouble}
                      : Layout{x.rows(), x, Arithmetic::kDouble};
  }

  Job job_;
  Random random_{2};
};
INSTANTIATE_TEST_SUITE_P(, WholeGp, testing::Bool(),
                         [](const auto& form) { return form.param ? "Exact" : "OnABasis"; });

TEST_P(WholeGp, RegressionIsTheDenseTextbookGpUnderEveryKernel) {
  const TrainingSet set = SomeRows(40, 3, random_);
  const FloatMatrix fresh = 2 * Normals<float>(7, 3, random_);
  const Vector y = Normals(40, 1, random_);
  constexpr double kNoise = 0.1;
  for (int k = 0; const Covariance& form : dense::SomeForms(Trend::kConstant)) {
    SCOPED_TRACE(k++);
    Hyperparameters hyper = SomeHyperparameters(form, random_);
    hyper.Fix(Slot::kNoise, std::log(kNoise));
    Regressed fit(set, y, 40);
    fit.exact.Condition(On(set.x), hyper, {});
    const Record saved = Predictor::Of(fit.exact.Expand())->Save();
    const auto [mean, variance] = Predictor::Load(RecordReader(saved), 3)->At(fresh);

    const Covariance prior = hyper.covariance();
    const Eigen::LLT<Eigen::MatrixXd> factor(dense::Between(prior, set.x, set.x) +
                                             (kNoise * Matrix::Identity(40, 40)));
    const Matrix inverse = factor.solve(Eigen::MatrixXd::Identity(40, 40));
    const Matrix across = dense::Between(prior, fresh, set.x);
    const Vector alpha = inverse * y;
    const Matrix covariance =
        dense::Between(prior, fresh, fresh) - (Matrix(across * inverse) * across.transpose());
    EXPECT_LT((mean - (across * alpha)).norm(), 1e-5);
    EXPECT_LT((variance - covariance.diagonal()).norm(), 1e-5);
    EXPECT_NEAR(40 * fit.exact.LogEvidenceForEachRow(),
                (-y.dot(alpha) / 2) - factor.matrixLLT().diagonal().array().log().sum() -
                    (40 * kLogSqrtTwoPi),
                1e-4);
    EXPECT_LT((fit.exact.HeldOut().mean - (y - alpha.cwiseQuotient(inverse.diagonal()))).norm(),
              1e-4);
  }
}

TEST_P(WholeGp, EveryApproximationOfAGaussianLikelihoodIsExact) {
  const TrainingSet set = SomeRows(30, 2, random_);
  const Hyperparameters hyper = Fixed(Matern52Kernel(), 2, 0.8);
  Regressed fit(set, Normals(30, 1, random_), 30);
  const Evidence exact = fit.exact.Evaluate(On(set.x), hyper, {});

  ExpectationPropagation ep(set, fit.likelihood, Cavity::kGaussian, job_);
  ExpectationPropagation laplace(set, fit.likelihood, Cavity::kPoint, job_);
  FisherScoring scoring(set, fit.likelihood, 30, 1, job_);
  for (Approximation* each : std::initializer_list<Approximation*>{&ep, &laplace, &scoring}) {
    const Evidence evidence = each->Evaluate(On(set.x), hyper, kThorough);
    EXPECT_NEAR(evidence.value, exact.value, 1e-5);
    EXPECT_NEAR(evidence.gradient[Slot::kScale], exact.gradient[Slot::kScale], 1e-5);
    EXPECT_LT((each->HeldOut().mean - fit.exact.HeldOut().mean).norm(), 1e-5);
  }
}

TEST(Regression, EvidenceGradientMatchesFiniteDifferences) {
  Random random(3);
  TrainingSet set = SomeRows(60, 3, random);
  set.weights += Normals(60, 1, random).cwiseAbs();
  Regressed fit(set, Normals(60, 1, random), 60);
  for (int k = 0; const Covariance& form : dense::SomeForms(Trend::kLinear)) {
    SCOPED_TRACE(k++);
    Hyperparameters hyper = SomeHyperparameters(form, random);
    // Off the half-integers, where a Matern's slope jumps.
    if (form.shape > 0)
      hyper.SetPrior(Slot::kShape,
                     {std::log(form.shape < 2 ? form.shape + 0.3 : form.shape - 0.3), 1});
    for (const Layout& layout : dense::SomeLayouts(set.x)) {
      SCOPED_TRACE(layout.form.index());
      dense::ExpectGradientMatches(
          hyper, [&](const Hyperparameters& at) { return fit.exact.Evaluate(layout, at, {}); },
          1e-4);
    }
  }
}

TEST(Neighbourhoods, AreCompactAndIndependent) {
  Random random(9);
  TrainingSet set = SomeRows(90, 2, random);
  set.x.col(1) *= 100;
  const Hyperparameters hyper({Matern52Kernel().family, 2.5, Eigen::Vector2d(1, 1e-5)});
  const Covariance prior = hyper.covariance();
  Regressed fit(set, Normals(90, 1, random), 90);
  const Neighbourhoods parts = SplitIntoNeighbourhoods(set.x, prior.inverse_lengths, 40);
  ASSERT_EQ(parts.size(), 3);

  double evidence = -90 * kLogSqrtTwoPi;
  Eigen::ArrayXi seen = Eigen::ArrayXi::Zero(90);
  for (const std::vector<Index>& rows : parts) {
    seen(rows) += 1;
    // Only the first feature counts, so no row of another part lies among these.
    const FloatMatrix own = set.x(rows, Eigen::indexing::all);
    const auto along = set.x.col(0).array();
    EXPECT_EQ((along >= own.col(0).minCoeff() && along <= own.col(0).maxCoeff()).count(), 30);
    const Eigen::LLT<Eigen::MatrixXd> factor(dense::Between(prior, own, own) +
                                             Matrix::Identity(30, 30));
    const Vector y = fit.target.y(rows);
    evidence -= (y.dot(factor.solve(y)) / 2) + factor.matrixLLT().diagonal().array().log().sum();
  }
  EXPECT_TRUE((seen == 1).all());
  const Layout layout{90, parts};
  EXPECT_NEAR(fit.exact.Evaluate(layout, hyper, {}).value, evidence, 1e-8);
}

TEST(Regression, StreamedRowsGiveTheSameMeanAsIfTheyWereHeld) {
  Random random(4);
  const TrainingSet set = SomeRows(4000, 2, random);
  const Vector y =
      set.x.col(0).cast<double>().array().sin() + (0.3 * Normals(4000, 1, random).array());
  Hyperparameters hyper = Fixed(SeKernel(), 2, 1);
  hyper.Fix(Slot::kScale, std::log(2));
  hyper.Fix(Slot::kNoise, -2.4);
  const auto mean = [&](const Regressed& fit) {
    return Predictor::Of(fit.exact.Expand())->At(set.First(800)).values;
  };
  Regressed whole(set, y, 4000);
  whole.exact.Condition({4000, FloatMatrix(set.First(30))}, hyper, {});
  Regressed head(set, y, 800);
  head.exact.Condition({800, FloatMatrix(set.First(30))}, hyper, {});
  const double before = (mean(head) - mean(whole)).norm();
  head.exact.Stream();
  EXPECT_LT((mean(head) - mean(whole)).norm(), before / 5);
}

TEST_P(WholeGp, ExpectationPropagationMatchesBruteForceIntegrationOnThreePoints) {
  const TrainingSet set{Eigen::Vector3f(-1, 0, 0.7F), Vector::Ones(3), {0}};
  const Eigen::Vector3i labels(0, 1, 1);
  const Hyperparameters hyper = Fixed(SeKernel(), 1, 1.5);
  const Eigen::Matrix3d root =
      Eigen::MatrixXd(dense::Between(hyper.covariance(), set.x, set.x)).llt().matrixL();
  for (const Link link : {Link::kProbit, Link::kLogit}) {
    const ClassLikelihood likelihood(link, labels, set.weights, Vector::Constant(2, 0.5));
    ExpectationPropagation ep(set, likelihood, Cavity::kGaussian, job_);
    const double log_evidence = ep.Evaluate(On(set.x), hyper, kThorough).value;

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
        const double margin = labels[k] == 1 ? f[k] : -f[k];
        mass *= kStep * std::exp(NormalLogPdf(z[k])) *
                (link == Link::kProbit ? NormalCdf(margin) : 1 / (1 + std::exp(-margin)));
      }
      evidence += mass;
      mean += mass * f;
    }
    EXPECT_NEAR(log_evidence, std::log(evidence), 5e-3);
    EXPECT_LT((ep.f() - Vector(mean / evidence)).norm(), 0.01);
  }
}

TEST(ExpectationPropagation, EvidenceGradientMatchesFiniteDifferences) {
  Random random(5);
  const TrainingSet set = SomeRows(50, 3, random);
  const ClassLikelihood likelihood(Link::kProbit, (set.x.col(0).array() > 0.5F).cast<int>(),
                                   set.weights, Eigen::Vector2d(0.7, 0.3));
  const Hyperparameters hyper = SomeHyperparameters(dense::SomeForms(Trend::kNone).back(), random);
  for (const Layout& layout : dense::SomeLayouts(set.x)) {
    SCOPED_TRACE(layout.form.index());
    ExpectationPropagation ep(set, likelihood, Cavity::kGaussian, Job::Inline());
    dense::ExpectGradientMatches(
        hyper, [&](const Hyperparameters& at) { return ep.Evaluate(layout, at, kThorough); }, 1e-3);
  }
}

TEST_P(WholeGp, LaplacePropagationFindsTheModeOfASoftmaxPosterior) {
  const TrainingSet set = SomeRows(30, 2, random_);
  const Eigen::VectorXi labels =
      (set.x.col(0).array() > 0).cast<int>() + (set.x.col(1).array() > 0).cast<int>();
  const ClassLikelihood likelihood(Link::kSoftmax, labels, set.weights,
                                   Vector::Constant(3, 1.0 / 3));
  const Hyperparameters hyper = Fixed(Matern52Kernel(), 2, 2);
  ExpectationPropagation laplace(set, likelihood, Cavity::kPoint, job_);
  laplace.Evaluate(On(set.x), hyper, kThorough);

  // At the mode, f = K (indicators - probabilities).
  const Matrix& f = laplace.f();
  Matrix pull = -f.array().exp();
  for (Index i = 0; i < 30; ++i) {
    pull.row(i) /= -pull.row(i).sum();
    pull(i, labels[i]) += 1;
  }
  EXPECT_LT((f - (dense::Between(hyper.covariance(), set.x, set.x) * pull)).norm(), 1e-3);
}

TEST(ExactProcess, HasTheGradientOfABasisOnEveryRowWithSeveralFunctionsAndSilentRows) {
  Random random(10);
  const FloatMatrix x = Normals<float>(70, 3, random);
  const Covariance prior =
      SomeHyperparameters(dense::SomeForms(Trend::kConstant).front(), random).covariance();
  Vector lambda = Normals(70, 1, random).cwiseAbs();
  lambda.head(5).setZero();
  const Matrix nu = Normals(70, 4, random);
  const auto describe = [&](const Layout& layout) {
    const auto process = layout.ProcessOf(prior, Arithmetic::kDouble, x, Job::Inline());
    const auto posterior = process->Given(lambda);
    const Matrix w = posterior->Weights(nu);
    const Matrix residual = nu - (lambda.asDiagonal() * process->Times(w));
    return std::pair(InSlots(posterior->Gradient(w, residual, 3)), posterior->Variances());
  };
  const auto [gradient, variances] = describe({70, Layout::AllAtOnce()});
  const auto [expected_gradient, expected_variances] = describe({70, x});
  EXPECT_TRUE(gradient.isApprox(expected_gradient, 1e-5));
  EXPECT_TRUE(variances.isApprox(expected_variances, 1e-5));
}

TEST(Classifier, TheBandOfOneGaussianIsThatOfItsDraws) {
  Random random(11);
  const FloatMatrix x = Normals<float>(20, 2, random);
  const auto process = ExactProcess(Fixed(Matern52Kernel(), 2, 2).covariance(), Arithmetic::kDouble,
                                    x, Job::Inline());
  const auto posterior = process->Given(Vector::Ones(20));
  const auto predictor =
      Predictor::Of(posterior->Expand(posterior->Weights(Normals(20, 1, random))));
  const Vector frequencies = Eigen::Vector2d(0.5, 0.5);
  const Classifier::Member half{0.5, predictor, Vector::Ones(1)};
  for (const Link link : {Link::kProbit, Link::kLogit}) {
    const Classifier one(link, frequencies, {{1, predictor, Vector::Ones(1)}});
    const Classifier drawn(link, frequencies, {half, half});
    for (Index i = 0; i < x.rows(); ++i) {
      const InputBlock row = InputBlock::Of(x.middleRows(i, 1));
      const Matrix gaps = one.Band(row, 0.8) - drawn.Band(row, 0.8);
      EXPECT_LT(gaps.cwiseAbs().maxCoeff(), 0.01);
    }
  }
}

TEST(KroneckerPrecision, SolvesTheFullSystem) {
  Random random(8);
  const Matrix left = Normals(5, 5, random);
  const Matrix right = Normals(4, 4, random);
  const Matrix gram = left * left.transpose();
  const Matrix coupling = right * right.transpose();
  const Matrix b = Normals(5, 4, random);
  const Matrix w = KroneckerPrecision(Decompose(gram), coupling).Solve(b);
  EXPECT_LT((w + (Matrix(gram * w) * coupling) - b).norm(), 1e-3);
}

}  // namespace
}  // namespace gpserve
