#pragma once

#include <memory>

#include "core/data/record_reader.h"
#include "core/gp/basis.h"
#include "core/gp/precision.h"

namespace gpserve {

// A fitted GP in the form that serves: each output is one dot product with the raw terms of a row.
// A row gets the same bits alone as in a batch.
class Predictor {
 public:
  // `w` has a column of basis weights for each output. Without `explained`, the variance is 0.
  static std::shared_ptr<const Predictor> Of(const Basis& basis, const Matrix& w,
                                             const Matrix& explained = {});
  static std::shared_ptr<const Predictor> Load(RecordReader saved, Index dimensions);
  virtual ~Predictor() = default;

  virtual Record Save() const = 0;
  virtual const Covariance& covariance() const = 0;
  virtual Index outputs() const = 0;

  struct Prediction {
    Matrix values;
    Vector variance;  // that the outputs share
  };
  virtual Prediction At(Features x) const = 0;

  // Rows e(x) such that the posterior covariance of two rows is their prior one less e(x).e(x').
  virtual Matrix Explained(Features x) const = 0;
};

// The lower triangular R for which the data explain |R psi|^2 of the prior variance.
Matrix ExplainedFactor(const Matrix& covariance_of_weights);
inline Matrix ExplainedFactor(const SharedPrecision& precision) {
  return ExplainedFactor(LowerGram(precision.root()));
}

// A matrix of known width from a record.
template <typename T>
MatrixOf<T> ReadMatrix(RecordReader saved, const std::string& name, Index columns) {
  const std::vector<T>& values = saved.Array<T>(name);
  const Index rows = columns > 0 ? std::ssize(values) / columns : 0;
  RecordReader::Require(rows * columns == std::ssize(values), name);
  return Eigen::Map<const MatrixOf<T>>(values.data(), rows, columns);
}

}  // namespace gpserve
