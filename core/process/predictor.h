#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "core/data/record_matrix.h"
#include "core/process/basis.h"

namespace gpserve {

// How near a row is to the anchors. The first four are the logarithms of three norms of softness /
// (softness + 1 - correlation), and of the gap to the nearest. Their products in pairs follow.
using Closeness = std::array<double, 14>;
inline constexpr size_t kNearness = 2;  // the norm that follows the nearest few

template <typename T>
Closeness ClosenessOf(std::span<const T> correlations, double softness);

// Stands in for a GP's predictive variance among its training rows, at a cost of anchors where the
// exact one costs anchors squared. Its logarithm is linear in the row's terms and closeness.
struct VarianceEstimate {
  Vector weights;  // of the first raw terms
  double softness = 1;
  Closeness slopes = {};
  double intercept = 0;
  // As the nearness falls from `near` to `remote`, the exact variance takes over.
  double near = 0;
  double remote = 0;

  static VarianceEstimate Load(RecordReader saved, Index terms);
  Record Save() const;

  // `weighted` is the weights times the terms.
  double Variance(double weighted, const Closeness& closeness) const;
  double ExactShare(const Closeness& closeness) const;
};

// Whether a variance may come from a VarianceEstimate. That is good enough to add to the noise, but
// not to say how much is known about the function itself.
enum class Variance : uint8_t { kExact, kEstimated };

// A fitted GP in the form that serves: each output is one dot product with the raw terms of a row.
// A row gets the same bits alone as in a batch.
class Predictor {
 public:
  // Without a factor, the variance is 0.
  static std::shared_ptr<Predictor> Of(const Expansion& expansion);
  // Of weights drawn on these anchors. A draw leaves open only the variance that the basis misses.
  static std::shared_ptr<const Predictor> OfDraws(Covariance covariance, FloatMatrix anchors,
                                                  const Matrix& w);
  static std::shared_ptr<const Predictor> Load(RecordReader saved, Index dimensions);
  // What Load takes for the factor that a record leaves out. It is 0 for any other record.
  static LoadingCost CostOfFactor(const Record& saved);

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

// Those of a mixture must sum to 1.
template <typename Member>
void RequireWholeWeight(const std::vector<Member>& members) {
  double total = 0;
  for (const Member& member : members) total += member.weight;
  RecordReader::Require(std::abs(total - 1) < 1e-6, "weight");
}

}  // namespace gpserve
