#include "core/prepare/screening.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/data/input_warp.h"
#include "core/math/linear_algebra.h"
#include "core/math/matrix.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr Index kMostRows = 10'000;
constexpr Index kMostCells = 2'000'000;  // rows times features
constexpr Index kTestedDegree = 3;
constexpr Index kFittedDegree = 5;
constexpr Index kMostChosen = 63;
constexpr double kFalseAlarms = 0.1;  // the chance that any useless feature is chosen
constexpr Index kMostScanned = 32;    // features, for fine detail

Index RowsToLookAt(const TrainingSet& set, const Matrix& responses) {
  return std::min(
      responses.rows(),
      std::clamp<Index>(kMostCells / std::max<Index>(set.dimensions(), 1), 1000, kMostRows));
}

// Within [-1, 1], so that a wild value has no great power.
Eigen::ArrayXd Tamed(Features x, Index feature) {
  return (x.col(feature).cast<double>().array() / 4).min(1).max(-1);
}

// For each feature, its polynomials of rising degree, orthonormal and of mean 0. One that adds
// nothing, as for an indicator, is 0. There is one in each row.
FloatMatrix OrthogonalPolynomials(Features x, const Eigen::ArrayXd& weights) {
  FloatMatrix all = FloatMatrix::Zero(kTestedDegree * x.cols(), x.rows());
  const Eigen::ArrayXd shares = weights / weights.sum();
  for (Index j = 0; j < x.cols(); ++j) {
    const Eigen::ArrayXd t = Tamed(x, j);
    Eigen::ArrayXd before = Eigen::ArrayXd::Zero(x.rows());
    Eigen::ArrayXd last = Eigen::ArrayXd::Ones(x.rows());
    double norm = 0;
    for (Index degree = 0; degree < kTestedDegree; ++degree) {
      const Eigen::ArrayXd next =
          ((t - (shares * t * last.square()).sum()) * last) - (norm * before);
      norm = std::sqrt((shares * next.square()).sum());
      if (norm < 1e-5) break;
      before = std::exchange(last, next / norm);
      all.row((kTestedDegree * j) + degree) = last.cast<float>();
    }
  }
  return all;
}

// Score tests of a slope and of any polynomial. Each is scaled by its own terms, so that a few odd
// rows prove nothing.
Vector EvidenceFor(const FloatMatrix& polynomials, const Eigen::ArrayXd& weights,
                   const Matrix& residuals) {
  const FloatMatrix pulls = (residuals.array().colwise() * weights).cast<float>();
  const FloatMatrix variances = FloatMatrix(polynomials.cwiseAbs2()) *
                                FloatMatrix(pulls.cwiseProduct(residuals.cast<float>()));
  const FloatMatrix squares =
      FloatMatrix(polynomials * pulls).array().square() / (variances.array() + 1e-9F);
  return Vector::NullaryExpr(polynomials.rows() / kTestedDegree, [&](Index j) {
    const auto own = squares.middleRows(kTestedDegree * j, kTestedDegree);
    // Wilson and Hilferty's cube root makes a chi-squared normal.
    const auto normal = [](double sum, double terms) {
      return (std::cbrt(sum / terms) - 1 + (2 / (9 * terms))) * std::sqrt(4.5 * terms);
    };
    return std::max({normal(own.row(0).maxCoeff(), 1),
                     normal(own.colwise().sum().maxCoeff(), kTestedDegree),
                     normal(own.row(0).sum(), static_cast<double>(own.cols()))});
  });
}

// The squared error, in each of eight stretches, of predicting sorted values by those within reach.
Eigen::Array<double, 8, 1> ErrorsOfRunningMean(const Vector& values, Index reach) {
  const Index n = values.size();
  Vector sums = Vector::Zero(n + 1);
  std::partial_sum(values.begin(), values.end(), sums.begin() + 1);
  Eigen::Array<double, 8, 1> errors = Eigen::Array<double, 8, 1>::Zero();
  for (Index i = 0; i < n; ++i) {
    const Index from = std::max<Index>(i - reach, 0);
    const Index to = std::min(i + reach + 1, n);
    errors[8 * i / n] += Square(
        values[i] - ((sums[to] - sums[from] - values[i]) / static_cast<double>(to - from - 1)));
  }
  return errors;
}

// Detail is fine if near neighbours predict much better than a broad window does, nearly all along
// the feature: one sharp step is not.
double FineLengthOf(const Vector& x, const Vector& residuals, double total_squares) {
  const Index n = x.size();
  const std::vector<Index> order = OrderOf(x);
  const Vector sorted = residuals(order);
  const Index broad = n / 16;
  const auto coarse = ErrorsOfRunningMean(sorted, broad);
  double least = std::min(0.7 * coarse.sum(), coarse.sum() - (0.05 * total_squares));
  Index best = 0;
  for (Index reach = 1; 4 * reach <= broad; reach *= 2) {
    const auto fine = ErrorsOfRunningMean(sorted, reach);
    if (fine.sum() > least || (fine < 0.9 * coarse).count() < 6) continue;
    least = fine.sum();
    best = reach;
  }
  if (best == 0) return 0;
  Vector values = x(order);
  const double bulk = values[n * 9 / 10] - values[n / 10];
  const auto distinct = std::unique(values.begin(), values.end()) - values.begin();
  return 1.25 * bulk *
         std::max(4 * static_cast<double>(best) / static_cast<double>(n),
                  1 / static_cast<double>(distinct));
}

}  // namespace

Matrix ResponsesOf(const TrainingSet& set, Index classes, Index most) {
  Matrix responses(set.rows(), classes == 2 ? 1 : std::clamp<Index>(classes, 2, most));
  if (classes == 0) {
    std::vector<WeightedValue> values = set.WeightedTargets();
    const auto [low, high] = std::ranges::minmax(values, {}, &WeightedValue::value);
    values.resize(std::min<size_t>(values.size(), kMostRows));
    values.insert(values.end(), {low, high});
    const InputWarp warp(Sample(std::move(values)), Inputs::kPower);
    responses.col(0) =
        set.targets.unaryExpr([&](double y) { return std::clamp(warp(y), -5.0, 5.0); });
    responses.col(1) = responses.col(0).cwiseAbs();
  } else {
    // A few classes each have a response of their own, and many a code of random numbers.
    Random random(0);
    const Matrix codes = classes <= most ? Matrix::Identity(classes, responses.cols())
                                         : Normals(classes, most, random);
    for (Index i = 0; i < set.rows(); ++i)
      responses.row(i) = codes.row(static_cast<Index>(set.targets[i]));
  }
  for (auto response : responses.colwise()) {
    response.array() -= set.Mean(response);
    response /= std::sqrt(set.Mean(response.cwiseAbs2())) + 1e-9;
  }
  return responses;
}

Matrix Residuals(const TrainingSet& set, const Matrix& responses,
                 const std::vector<Index>& features) {
  const Index n = std::min(responses.rows(), kMostRows);
  const Index degrees = std::clamp<Index>(n / (10 * std::ssize(features) + 1), 1, kFittedDegree);
  const auto powers = [&](Index first, Index count) {
    Eigen::MatrixXd terms = Eigen::MatrixXd::Ones(count, 1 + (degrees * std::ssize(features)));
    for (Index k = 1; const Index j : features) {
      const Eigen::ArrayXd t = Tamed(set.x.middleRows(first, count), j);
      for (Index degree = 0; degree < degrees; ++degree, ++k)
        terms.col(k) = t * terms.col(degree > 0 ? k - 1 : 0).array();
    }
    return terms;
  };
  const Vector roots = set.weights.head(n).cwiseSqrt();
  const Eigen::MatrixXd first_powers = powers(0, n);
  const Eigen::MatrixXd terms = roots.asDiagonal() * first_powers;
  Matrix gram = Matrix::Zero(terms.cols(), terms.cols());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(terms.transpose());
  gram.diagonal().array() += 1e-9 * gram(0, 0);
  const Matrix root = InverseCholesky(gram);
  const Matrix coefficients = LowerTransposeTimes(
      root,
      LowerTimes(root, terms.transpose() * Matrix(roots.asDiagonal() * responses.topRows(n))));
  Matrix residuals = responses;
  residuals.topRows(n) -= first_powers * coefficients;
  for (Index first = n; first < residuals.rows(); first += kMostRows) {
    const Index count = std::min(kMostRows, residuals.rows() - first);
    residuals.middleRows(first, count) -= powers(first, count) * coefficients;
  }
  return residuals;
}

Screening Screen(const TrainingSet& set, const Matrix& responses) {
  const Index d = set.dimensions();
  Screening screening{{}, Vector::Zero(d)};
  if (d == 0) return screening;
  const Index n = RowsToLookAt(set, responses);
  const Eigen::ArrayXd weights = set.weights.head(n) / std::min(set.weights.head(n).mean(), 1.0);
  const FloatMatrix polynomials = OrthogonalPolynomials(set.First(n), weights);
  const double bar = -NormalQuantile(kFalseAlarms / static_cast<double>(2 * d * responses.cols()));
  const auto most = static_cast<size_t>(std::min(kMostChosen, (n / 6) + 1));
  std::vector<Index>& chosen = screening.features;
  // Each round takes as many again, so features that only echo the first few are not taken.
  for (size_t before = SIZE_MAX; chosen.size() != before && chosen.size() < most;) {
    before = chosen.size();
    Vector evidence =
        EvidenceFor(polynomials, weights, Residuals(set, responses.topRows(n), chosen));
    evidence(chosen).setZero();
    for (Index best = 0;
         chosen.size() < std::min((2 * before) + 1, most) && evidence.maxCoeff(&best) > bar;) {
      chosen.push_back(best);
      screening.evidence[best] = std::exchange(evidence[best], 0);
    }
  }
  return screening;
}

std::vector<Index> ScreenWithPairs(const TrainingSet& set, Index classes) {
  constexpr int kMostPairs = 3;
  constexpr Index kMostProducts = 100'000'000;  // rows times pairs
  const Matrix responses = ResponsesOf(set, classes);
  std::vector<Index> features = Screen(set, responses).features;
  const Index d = set.dimensions();
  if (const Index n = std::min(RowsToLookAt(set, responses), 2 * kMostProducts / ((d * d) + 1));
      d > 2 && n >= 50) {
    // The score test of each product, scaled by its own terms.
    const Eigen::VectorXf left =
        Residuals(set, responses.topLeftCorner(n, 1), features).cast<float>();
    const Eigen::VectorXf pulls = left.cwiseProduct(
        (set.weights.head(n) / std::min(set.weights.head(n).mean(), 1.0)).cast<float>());
    FloatMatrix x = set.First(n).cwiseMin(3).cwiseMax(-3);
    x.rowwise() -= x.colwise().mean().eval();
    FloatMatrix squares = (x.transpose() * FloatMatrix(pulls.asDiagonal() * x)).cwiseAbs2();
    x = x.cwiseAbs2();
    squares.array() /=
        (x.transpose() * FloatMatrix(pulls.cwiseProduct(left).asDiagonal() * x)).array() + 1e-9F;
    squares.triangularView<Eigen::Lower>().setZero();
    const double bar = Square(NormalQuantile(kFalseAlarms / 10 / static_cast<double>(d * d)));
    Index j = 0;
    Index k = 0;
    for (int pair = 0; pair < kMostPairs && squares.maxCoeff(&j, &k) > bar; ++pair) {
      features.insert(features.end(), {j, k});
      squares(j, k) = 0;
    }
  }
  std::ranges::sort(features);
  features.erase(std::ranges::unique(features).begin(), features.end());
  return features;
}

Vector FindFineLengths(const TrainingSet& set, const Matrix& responses) {
  const Index d = set.dimensions();
  const Index n = RowsToLookAt(set, responses);
  Vector lengths = Vector::Zero(d);
  if (d == 0 || d > kMostScanned || n < std::max<Index>(128, 10 * d)) return lengths;
  const Vector residuals = Residuals(set, responses.topLeftCorner(n, 1), Iota(d));
  for (Index j = 0; j < d; ++j)
    lengths[j] =
        FineLengthOf(set.First(n).col(j).cast<double>(), residuals, static_cast<double>(n));
  return lengths;
}

Matrix Unexplained(const TrainingSet& set, const std::vector<Index>& features, Index classes) {
  const TrainingSet seen = set.WithFeatures(features);
  const Matrix responses =
      ResponsesOf(set, classes).leftCols(classes > 2 ? std::min<Index>(classes, 8) : 1);
  return Residuals(seen, responses, Screen(seen, responses).features);
}

}  // namespace gpserve
