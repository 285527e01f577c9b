#pragma once

#include <cstdint>
#include <memory>

#include "core/data/record_reader.h"
#include "core/process/basis.h"
#include "core/process/variance_estimate.h"

namespace gpserve {

// Whether a variance may come from a VarianceEstimate. That is good enough to add to the noise, but
// not to say how much is known about the function itself.
enum class Variance : uint8_t { kExact, kEstimated };

// A fitted GP in the form that serves: each output is one dot product with the raw terms of a row.
// A row gets the same bits alone as in a batch.
class Predictor {
 public:
  // Without a factor, the variance is 0.
  static std::shared_ptr<Predictor> Of(const Expansion& expansion);
  static std::shared_ptr<const Predictor> Load(RecordReader saved, Index dimensions);
  virtual ~Predictor() = default;

  virtual void Use(VarianceEstimate estimate) = 0;

  virtual Record Save() const = 0;
  virtual const Covariance& covariance() const = 0;
  virtual Index outputs() const = 0;

  struct Prediction {
    Matrix values;
    Vector variance;  // that the outputs share
  };
  Prediction At(Features x) const { return At(x, Variance::kExact); }
  virtual Prediction At(Features x, Variance variance) const = 0;

  // Rows e(x) such that the posterior covariance of two rows is their prior one less e(x).e(x').
  virtual Matrix Explained(Features x) const = 0;
};

// A matrix of known width from a record.
template <typename T>
MatrixOf<T> ReadMatrix(RecordReader saved, const std::string& name, Index columns) {
  const std::vector<T>& values = saved.Array<T>(name);
  const Index rows = columns > 0 ? std::ssize(values) / columns : 0;
  RecordReader::Require(rows * columns == std::ssize(values), name);
  return Eigen::Map<const MatrixOf<T>>(values.data(), rows, columns);
}

}  // namespace gpserve
