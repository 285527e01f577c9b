#include "core/model/predictor.h"

#include <algorithm>
#include <utility>

namespace gpserve {
namespace {

constexpr Index kBlock = 32;
// A difference of nearly equal numbers says nothing below this share of them.
template <typename T>
constexpr double kLeastVariance = sizeof(T) == sizeof(float) ? 1e-6 : 1e-12;

template <typename T>
auto& ArraysOf(Record& record) {
  if constexpr (std::is_same_v<T, float>) {
    return record.floats;
  } else {
    return record.doubles;
  }
}

template <typename T>
class PredictorIn final : public Predictor {
 public:
  PredictorIn(Covariance covariance, FloatMatrix anchors, const MatrixOf<T>& weights,
              const MatrixOf<T>& factor)
      : covariance_(std::move(covariance)),
        anchors_(std::move(anchors)),
        terms_(covariance_, anchors_),
        weights_(PaddedCopy<T>(weights)),
        factor_(PaddedCopy<T>(factor)) {}

  static std::shared_ptr<const Predictor> Read(RecordReader saved, Covariance covariance) {
    FloatMatrix anchors = ReadMatrix<float>(saved, "anchors", covariance.dimensions());
    const Index terms = covariance.trend_terms() + anchors.rows();
    const size_t rank = saved.Count("rank", static_cast<size_t>(terms));
    const T* packed = saved.Array<T>("factor", rank * (rank + 1) / 2).data();
    MatrixOf<T> factor = MatrixOf<T>::Zero(static_cast<Index>(rank), static_cast<Index>(rank));
    for (Index i = 0; i < factor.rows(); packed += ++i) std::copy_n(packed, i + 1, &factor(i, 0));
    return std::make_shared<PredictorIn>(std::move(covariance), std::move(anchors),
                                         ReadMatrix<T>(saved, "weights", terms), factor);
  }

  Record Save() const override {
    Record record;
    PutNumber(record, "profile", covariance_.profile.family);
    PutNumber(record, "smoothness", covariance_.profile.smoothness);
    record.doubles["inverse_lengths"] = ToStd(covariance_.inverse_lengths);
    PutNumber(record, "amplitude", covariance_.amplitude);
    PutNumber(record, "trend", covariance_.trend);
    PutNumber(record, "trend_scale", covariance_.trend_scale);
    PutNumber(record, "double_precision", std::is_same_v<T, double>);
    record.floats["anchors"] = ToStd(anchors_);
    ArraysOf<T>(record)["weights"] = ToStd(MatrixOf<T>(weights_.leftCols(terms_.size())));
    PutNumber(record, "rank", factor_.rows());
    std::vector<T>& packed = ArraysOf<T>(record)["factor"];
    for (Index i = 0; i < factor_.rows(); ++i) {
      packed.insert(packed.end(), &factor_(i, 0), &factor_(i, i) + 1);
    }
    return record;
  }

  const Covariance& covariance() const override { return covariance_; }
  Index outputs() const override { return weights_.rows(); }

  Prediction At(Features x) const override {
    Prediction prediction{Matrix(x.rows(), outputs()), Vector::Zero(x.rows())};
    MatrixOf<T> values(std::min(kBlock, x.rows()), outputs());
    ForEachBlock(x, [&](Index first, Rows<const T> terms, const MatrixOf<T>& explained) {
      Simd<T>().Dots(terms, RowsOf(weights_), /*lower=*/false, MutableRowsOf(values));
      prediction.values.middleRows(first, terms.count) =
          values.topRows(terms.count).template cast<double>();
      for (Index i = 0; i < terms.count && factor_.rows() > 0; ++i) {
        const double prior = covariance_.PriorVariance(SpanOf(x.row(first + i)));
        prediction.variance[first + i] =
            std::max(prior - explained.row(i).squaredNorm(), kLeastVariance<T> * prior);
      }
    });
    return prediction;
  }

  Matrix Explained(Features x) const override {
    Matrix all(x.rows(), factor_.rows());
    ForEachBlock(x, [&](Index first, Rows<const T> terms, const MatrixOf<T>& explained) {
      all.middleRows(first, terms.count) =
          explained.topLeftCorner(terms.count, all.cols()).template cast<double>();
    });
    return all;
  }

 private:
  template <typename Visit>
  void ForEachBlock(Features x, const Visit& visit) const {
    MatrixOf<T> terms(std::min(kBlock, x.rows()), terms_.room());
    MatrixOf<T> explained = MatrixOf<T>::Zero(terms.rows(), factor_.cols());
    for (Index first = 0; first < x.rows(); first += kBlock) {
      const Index count = std::min(kBlock, x.rows() - first);
      terms_.Compute(x.middleRows(first, count), terms.topRows(count));
      const Rows<const T> block = RowsOf(terms.topRows(count));
      Simd<T>().Dots(block, RowsOf(factor_), /*lower=*/true, MutableRowsOf(explained));
      visit(first, block, explained);
    }
  }

  Covariance covariance_;
  FloatMatrix anchors_;
  Terms<T> terms_;
  MatrixOf<T> weights_;
  MatrixOf<T> factor_;  // lower triangular
};

}  // namespace

std::shared_ptr<const Predictor> Predictor::Of(const Basis& basis, const Matrix& w,
                                               const Matrix& explained) {
  const Matrix weights = TimesLower(w.transpose(), basis.whiten());
  const Matrix factor =
      TimesLower(explained, basis.whiten().topLeftCorner(explained.rows(), explained.rows()));
  if (basis.arithmetic() == Arithmetic::kDouble) {
    return std::make_shared<PredictorIn<double>>(basis.covariance(), basis.anchors(), weights,
                                                 factor);
  }
  return std::make_shared<PredictorIn<float>>(basis.covariance(), basis.anchors(),
                                              weights.cast<float>(), factor.cast<float>());
}

std::shared_ptr<const Predictor> Predictor::Load(RecordReader saved, Index dimensions) {
  Covariance covariance{
      .profile = {saved.Choice("profile", Profile::Family::kRounded), saved.Number("smoothness")},
      .inverse_lengths = ToVector(saved.Array("inverse_lengths", static_cast<size_t>(dimensions))),
      .amplitude = saved.Positive("amplitude"),
      .trend = saved.Choice("trend", Trend::kLinear),
      .trend_scale = saved.Positive("trend_scale")};
  const auto [family, smoothness] = covariance.profile;
  const bool is_order =
      smoothness >= Profile::kRoughestOrder && smoothness <= Profile::kSmoothestOrder;
  RecordReader::Require(family == Profile::Family::kMatern ? is_order : smoothness >= 0,
                        "smoothness");
  return saved.Count("double_precision", 1) == 1
             ? PredictorIn<double>::Read(saved, std::move(covariance))
             : PredictorIn<float>::Read(saved, std::move(covariance));
}

Matrix ExplainedFactor(const Matrix& covariance_of_weights) {
  // R^T R = I - covariance is a Cholesky factorisation in reverse order.
  Matrix explained = -covariance_of_weights.reverse();
  explained.diagonal().array() += 1;
  return Cholesky(explained).reverse().transpose();
}

}  // namespace gpserve
