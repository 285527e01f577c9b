#include "core/process/predictor.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "core/process/layout.h"

namespace gpserve {
namespace {

constexpr Index kServedBlock = 32;
// An exact GP of this many rows stores its lambdas instead of its factor. With fewer the factor is
// small, and with more it takes too long to make.
constexpr Index kFewestToRefactor = 1250;
constexpr Index kMostToRefactor = 2560;
constexpr const char* kLambda = "site_precisions";

// A difference of nearly equal numbers says nothing below this share of them.
template <typename T>
constexpr double kLeastVariance = sizeof(T) == sizeof(float) ? 1e-6 : 1e-12;

bool IsRefactored(Index rows) { return rows >= kFewestToRefactor && rows <= kMostToRefactor; }

// A lower triangular matrix, in the form that multiplies rows fastest: its transpose, cut into
// panels of columns that stop at the diagonal.
template <typename T>
class Factor {
 public:
  template <typename M>
  explicit Factor(const M& lower) : size_(lower.rows()) {
    for (Index first = 0; first < size_; first += kPadding) {
      const Index end = std::min(first + kPadding, size_);
      panels_.push_back(PaddedCopy<T>(lower.block(first, 0, end - first, end).transpose()));
    }
  }

  Index size() const { return size_; }

  // Its rows, each up to the diagonal.
  std::vector<T> Packed() const {
    std::vector<T> packed;
    for (Index i = 0; i < size_; ++i) {
      const auto row = panels_[static_cast<size_t>(i / kPadding)].col(i % kPadding).head(i + 1);
      packed.insert(packed.end(), row.begin(), row.end());
    }
    return packed;
  }

  // Times each row. The result is padded, so that each row is added up in the same order.
  MatrixOf<T> Times(ConstView<T> rows) const {
    MatrixOf<T> products(rows.rows(), Padded(size_));
    for (Index k = 0; const MatrixOf<T>& panel : panels_) {
      Simd<T>().Product(RowsOf(rows), RowsOf(panel),
                        MutableRowsOf(products.middleCols(kPadding * k++, kPadding)));
    }
    return products;
  }

 private:
  Index size_;
  std::vector<MatrixOf<T>> panels_;
};

template <typename T>
class PredictorIn final : public Predictor {
 public:
  template <typename M>
  PredictorIn(Covariance covariance, FloatMatrix anchors, const M& weights, const M& factor,
              Vector lambda)
      : covariance_(std::move(covariance)),
        anchors_(std::move(anchors)),
        terms_(covariance_, anchors_),
        weights_(PaddedCopy<T>(weights)),
        factor_(factor),
        lambda_(std::move(lambda)) {}

  static std::shared_ptr<const Predictor> Read(RecordReader saved, Covariance covariance) {
    FloatMatrix anchors = ReadMatrix<float>(saved, "anchors", covariance.dimensions());
    const Index terms = covariance.trend_terms() + anchors.rows();
    const MatrixOf<T> weights = ReadMatrix<T>(saved, "weights", terms);
    Vector lambda;
    if (saved.Has(kLambda)) {
      lambda = ToVector(saved.Array(kLambda, static_cast<size_t>(anchors.rows())));
      RecordReader::Require(IsRefactored(lambda.size()) && lambda.minCoeff() > 0, kLambda);
    }
    const MatrixOf<T> factor =
        lambda.size() > 0 ? Refactor(covariance, anchors, lambda) : ReadFactor(saved, terms);
    auto predictor = std::make_shared<PredictorIn>(std::move(covariance), std::move(anchors),
                                                   weights, factor, std::move(lambda));
    if (saved.Has("estimate")) {
      RecordReader::Require(predictor->anchors_.rows() > 0, "estimate");
      predictor->Use(VarianceEstimate::Load(saved.Child("estimate"), terms));
    }
    return predictor;
  }

  void Use(VarianceEstimate estimate) override {
    estimate_weights_ = PaddedCopy<T>(estimate.weights.transpose());
    estimate_ = std::move(estimate);
  }

  Record Save() const override {
    Record record = covariance_.Save();
    Put(record, "double_precision", std::is_same_v<T, double>, "anchors", anchors_, "weights",
        MatrixOf<T>(weights_.leftCols(terms_.size())), "estimate", estimate_);
    if (IsRefactored(lambda_.size())) {
      Put(record, kLambda, lambda_);
      return record;
    }
    Put(record, "rank", factor_.size(), "factor", factor_.Packed());
    return record;
  }

  const Covariance& covariance() const override { return covariance_; }
  Index outputs() const override { return weights_.rows(); }

  Prediction At(Features x, Variance variance) const override {
    Prediction prediction{Matrix(x.rows(), outputs()), Vector::Zero(x.rows())};
    MatrixOf<T> values(std::min(kServedBlock, x.rows()), outputs());
    ForEachBlock(x, [&](Index first, View<T> terms) {
      Simd<T>().Dots(RowsOf(terms), RowsOf(weights_), MutableRowsOf(values));
      prediction.values.middleRows(first, terms.rows()) =
          values.topRows(terms.rows()).template cast<double>();
      if (factor_.size() == 0) return;
      WriteVariances(x.middleRows(first, terms.rows()), terms,
                     estimate_ && variance == Variance::kEstimated ? &*estimate_ : nullptr,
                     prediction.variance.segment(first, terms.rows()));
    });
    return prediction;
  }

  Matrix Explained(Features x) const override {
    Matrix all(x.rows(), factor_.size());
    ForEachBlock(x, [&](Index first, View<T> terms) {
      all.middleRows(first, terms.rows()) =
          factor_.Times(terms).leftCols(all.cols()).template cast<double>();
    });
    return all;
  }

 private:
  static MatrixOf<T> ReadFactor(RecordReader saved, Index terms) {
    const size_t rank = saved.Count("rank", static_cast<size_t>(terms));
    const T* packed = saved.Array<T>("factor", rank * (rank + 1) / 2).data();
    MatrixOf<T> factor = MatrixOf<T>::Zero(static_cast<Index>(rank), static_cast<Index>(rank));
    for (Index i = 0; i < factor.rows(); packed += ++i) std::copy_n(packed, i + 1, &factor(i, 0));
    return factor;
  }

  // It takes the very steps of the fit, and so gets the same bits.
  static MatrixOf<T> Refactor(const Covariance& covariance, Features anchors,
                              const Vector& lambda) {
    Matrix factor = ExactProcess(covariance, Arithmetic::kDouble, anchors, Job::Inline())
                        ->Given(lambda)
                        ->Expand(Matrix::Zero(anchors.rows(), 1))
                        .factor;
    MatrixOf<T> served = factor.cast<T>();
    RecordReader::Require(served.allFinite(), kLambda);
    return served;
  }

  template <typename Visit>
  void ForEachBlock(Features x, const Visit& visit) const {
    MatrixOf<T> terms(std::min(kServedBlock, x.rows()), terms_.room());
    for (Index first = 0; first < x.rows(); first += kServedBlock) {
      const Index count = std::min(kServedBlock, x.rows() - first);
      terms_.Compute(x.middleRows(first, count), terms.topRows(count));
      visit(first, terms.topRows(count));
    }
  }

  // Overwrites the terms: it moves up the rows that need the exact variance, to do them together.
  void WriteVariances(Features x, View<T> terms, const VarianceEstimate* estimate,
                      Eigen::Ref<Vector> variances) const {
    Eigen::Array<double, Eigen::Dynamic, 1, 0, kServedBlock> exact_shares;
    exact_shares.setOnes(x.rows());
    Index exact = 0;
    for (Index i = 0; i < x.rows(); ++i) {
      if (estimate != nullptr) {
        T weighted = 0;
        Simd<T>().Dots(RowsOf(terms.row(i)), RowsOf(estimate_weights_), {&weighted, 1, 1, 1});
        const Closeness closeness =
            ClosenessOf<T>(SpanOf(terms.row(i).segment(covariance_.trend_terms(), anchors_.rows())),
                           estimate->softness);
        exact_shares[i] = estimate->ExactShare(closeness);
        variances[i] = std::fmin(estimate->Variance(weighted, closeness),
                                 covariance_.PriorVariance(SpanOf(x.row(i))));
      }
      if (exact_shares[i] > 0 && exact++ < i) terms.row(exact - 1) = terms.row(i);
    }
    if (exact == 0) return;
    const MatrixOf<T> explained = factor_.Times(terms.topRows(exact));
    for (Index i = 0, row = 0; i < x.rows(); ++i) {
      if (!(exact_shares[i] > 0)) continue;
      const double prior = covariance_.PriorVariance(SpanOf(x.row(i)));
      const double left = prior - explained.row(row++).squaredNorm();
      variances[i] =
          std::lerp(variances[i], std::max(left, kLeastVariance<T> * prior), exact_shares[i]);
    }
  }

  Covariance covariance_;
  FloatMatrix anchors_;
  BasisTerms<T> terms_;
  MatrixOf<T> weights_;
  Factor<T> factor_;
  Vector lambda_;  // as in Expansion
  std::optional<VarianceEstimate> estimate_;
  MatrixOf<T> estimate_weights_;
};

}  // namespace

template <typename T>
Closeness ClosenessOf(std::span<const T> correlations, double softness) {
  const auto [first, second, fourth] = Simd<T>().PowerSums(correlations, static_cast<T>(softness));
  const Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>> all(correlations.data(),
                                                                 std::ssize(correlations));
  Closeness closeness = {std::log(first), std::log(second) / 2, std::log(fourth) / 4,
                         std::log((std::abs(1.0 - all.maxCoeff()) / softness) + 0.125)};
  for (size_t i = 0, next = 4; i < 4; ++i) {
    for (size_t j = 0; j <= i; ++j) closeness[next++] = closeness[i] * closeness[j];
  }
  return closeness;
}

template Closeness ClosenessOf(std::span<const float>, double);
template Closeness ClosenessOf(std::span<const double>, double);

VarianceEstimate VarianceEstimate::Load(RecordReader saved, Index terms) {
  VarianceEstimate estimate{.weights = ToVector(saved.Array("weights")),
                            .softness = saved.Positive("softness"),
                            .intercept = saved.Number("intercept"),
                            .near = saved.Number("near"),
                            .remote = saved.Number("remote")};
  std::ranges::copy(saved.Array("slopes", estimate.slopes.size()), estimate.slopes.begin());
  RecordReader::Require(estimate.weights.size() <= terms, "weights");
  RecordReader::Require(estimate.remote < estimate.near, "remote");
  return estimate;
}

Record VarianceEstimate::Save() const {
  return RecordOf("weights", weights, "softness", softness, "slopes", slopes, "intercept",
                  intercept, "near", near, "remote", remote);
}

double VarianceEstimate::Variance(double weighted, const Closeness& closeness) const {
  return std::exp(
      std::inner_product(slopes.begin(), slopes.end(), closeness.begin(), intercept + weighted));
}

double VarianceEstimate::ExactShare(const Closeness& closeness) const {
  return std::clamp((near - closeness[kNearness]) / (near - remote), 0.0, 1.0);
}

std::shared_ptr<Predictor> Predictor::Of(const Expansion& expansion) {
  const auto& [covariance, anchors, arithmetic, weights, factor, lambda] = expansion;
  if (arithmetic == Arithmetic::kDouble) {
    return std::make_shared<PredictorIn<double>>(covariance, anchors, weights, factor, lambda);
  }
  return std::make_shared<PredictorIn<float>>(covariance, anchors, weights, factor, lambda);
}

LoadingCost Predictor::CostOfFactor(const Record& saved) {
  const auto lambda = saved.doubles.find(kLambda);
  if (lambda == saved.doubles.end()) return {};
  // A linear trend adds a term for each feature.
  const auto lengths = saved.doubles.find("inverse_lengths");
  const size_t terms =
      lambda->second.size() + 1 + (lengths == saved.doubles.end() ? 0 : lengths->second.size());
  const size_t entries = terms * terms;
  return {entries * (saved.floats.contains("weights") ? sizeof(float) : sizeof(double)),
          3 * entries * sizeof(double)};
}

std::shared_ptr<const Predictor> Predictor::OfDraws(Covariance covariance, FloatMatrix anchors,
                                                    const Matrix& w) {
  const Basis basis(std::move(covariance), std::move(anchors), Arithmetic::kSingle);
  return Of(basis.Expand(w, Matrix::Identity(basis.size(), basis.size())));
}

std::shared_ptr<const Predictor> Predictor::Load(RecordReader saved, Index dimensions) {
  Covariance covariance = Covariance::Load(saved, dimensions);
  return saved.Count("double_precision", 1) == 1
             ? PredictorIn<double>::Read(saved, std::move(covariance))
             : PredictorIn<float>::Read(saved, std::move(covariance));
}

}  // namespace gpserve
