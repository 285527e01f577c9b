// The numerical routines, each against its definition.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "core/api/failure.h"
#include "core/math/balanced_normals.h"
#include "core/math/linear_algebra.h"
#include "core/math/random.h"

namespace gpserve {
namespace {

// The sizes lie on both sides of each point at which a routine starts to split its work.
class PositiveDefinite : public testing::TestWithParam<Index> {
 protected:
  PositiveDefinite() {
    Random random(1);
    const Index n = GetParam();
    const Matrix root = Matrix::NullaryExpr(n, (n + 1) / 2, [&] { return random.Normal(); });
    a_ = (root * root.transpose()) + Matrix::Identity(n, n);
  }

  Matrix InverseCholeskyOn(int threads) const {
    Job job(threads);
    return InverseCholesky(
        a_.rows(), [&](Index i, RowView row) { row = a_.row(i).head(i + 1); }, job);
  }

  Matrix a_;
};
INSTANTIATE_TEST_SUITE_P(, PositiveDefinite, testing::Values(1, 2, 16, 17, 33, 64, 65, 130, 801));

TEST_P(PositiveDefinite, IsWhitenedByItsInverseCholeskyOnAnyNumberOfThreads) {
  const Matrix inverse = InverseCholeskyOn(3);
  EXPECT_TRUE(inverse.isLowerTriangular());
  EXPECT_TRUE(Matrix(Matrix(inverse * a_) * inverse.transpose()).isIdentity(1e-9));
  EXPECT_EQ(inverse, InverseCholeskyOn(1));
}

TEST_P(PositiveDefinite, IsTheGramOfItsReverseCholesky) {
  const Matrix lower = ReverseCholesky(a_);
  EXPECT_TRUE(lower.isLowerTriangular());
  EXPECT_TRUE(a_.isApprox(Matrix(lower.transpose() * lower), 1e-12));
  EXPECT_TRUE(LowerTimesLower(lower, lower, Job::Inline()).isApprox(Matrix(lower * lower), 1e-12));
}

TEST_P(PositiveDefinite, IsTheGramOfItsPivotedCholeskyWhichFindsTheRank) {
  const Index n = a_.rows();
  for (const bool singular : {false, true}) {
    const Matrix a = singular ? Matrix(a_ - Matrix::Identity(n, n)) : a_;
    Matrix factor = a;
    const auto root = factor.leftCols(PivotedCholeskyInPlace(factor, 1e-8));
    EXPECT_EQ(root.cols(), singular ? (n + 1) / 2 : n);
    EXPECT_TRUE((root * root.transpose()).isApprox(a, 1e-9));
  }
}

TEST_P(PositiveDefinite, IsRebuiltFromItsEigensystem) {
  Job job(3);
  const auto [values, vectors] = Decompose(a_, job);
  EXPECT_TRUE(std::ranges::is_sorted(values.reverse()));
  EXPECT_TRUE(Matrix(vectors * vectors.transpose()).isIdentity(1e-4));
  EXPECT_TRUE(
      a_.isApprox(Matrix(vectors.transpose() * Matrix(values.asDiagonal() * vectors)), 1e-5));
  EXPECT_EQ(vectors, Decompose(a_).vectors);
}

TEST(BalancedNormals, HaveTheMomentsOfNormalsInEveryRun) {
  constexpr Index kVariables = 32;
  for (const Index first : {Index{0}, 5 * kBalancedDraws}) {
    const Matrix draws = Matrix::NullaryExpr(kBalancedDraws, kVariables, [&](Index i, Index j) {
      return BalancedNormals(first + i)[static_cast<size_t>(j)];
    });
    EXPECT_LT(draws.colwise().mean().cwiseAbs().maxCoeff(), 1e-6);
    EXPECT_TRUE((draws.transpose() * draws / kBalancedDraws).isIdentity(1e-5));
    EXPECT_NEAR(draws.array().pow(4).mean(), 3, 0.4);
  }
}

TEST(Factorisations, HearOfACancel) {
  const Matrix a = Matrix::Identity(200, 200);
  Job job(1, 0, [](double /*fraction*/, std::string_view /*stage*/) { return false; });
  EXPECT_THROW(Decompose(a, job), Failure);
  EXPECT_THROW(InverseCholesky(
                   a.rows(), [&](Index i, RowView row) { row = a.row(i).head(i + 1); }, job),
               Failure);
}

template <typename T>
class VectorLoopsIn : public testing::Test {};
using Precisions = testing::Types<float, double>;
TYPED_TEST_SUITE(VectorLoopsIn, Precisions, );

TYPED_TEST(VectorLoopsIn, ExpIsWithinAFewRoundings) {
  using Array = Eigen::Array<TypeParam, Eigen::Dynamic, 1>;
  const Array arguments = Array::LinSpaced(10'001, -50, 88);
  Array values = arguments;
  Simd<TypeParam>().Exp(SpanOf(values));
  for (Index i = 0; i < values.size(); ++i) {
    ASSERT_NEAR(values[i] / std::exp(arguments[i]), 1,
                3 * std::numeric_limits<TypeParam>::epsilon())
        << arguments[i];
  }
}

TYPED_TEST(VectorLoopsIn, ExpOfAnyArgumentIsPositiveAndFinite) {
  using Array = Eigen::Array<TypeParam, Eigen::Dynamic, 1>;
  for (const float argument : {-INFINITY, -1e30F, -800.0F, 800.0F, 1e30F, INFINITY}) {
    Array values = Array::Constant(35, argument);
    Simd<TypeParam>().Exp(SpanOf(values));
    EXPECT_TRUE(values.allFinite() && (values > 0).all()) << argument;
    EXPECT_TRUE(((values > 1) == (argument > 0)).all()) << argument;
  }
}

TYPED_TEST(VectorLoopsIn, PowerSumsCountEachValueOnce) {
  using Array = Eigen::Array<TypeParam, Eigen::Dynamic, 1>;
  for (const Index size : {1, 7, 32, 45}) {
    const Array values = Array::LinSpaced(size, 0, 1);
    const Array powers = 0.25F / (1.25F - values);
    const auto [first, second, fourth] = Simd<TypeParam>().PowerSums(SpanOf(values), 0.25F);
    EXPECT_NEAR(first, powers.sum(), 1e-5);
    EXPECT_NEAR(second, powers.square().sum(), 1e-5);
    EXPECT_NEAR(fourth, powers.square().square().sum(), 1e-5);
  }
}

}  // namespace
}  // namespace gpserve
