#pragma once

#include <cstdint>
#include <span>

#include "core/data/record_reader.h"
#include "core/kernel/kernel.h"
#include "core/math/matrix.h"

namespace gpserve {

// Explicit terms h(x) beside the kernel. Unlike it, they do not fade far from the data.
enum class Trend : uint8_t { kNone, kConstant, kLinear };

// A GP's prior: amplitude^2 rho(r^2) + trend_scale^2 h(x).h(x'), where r is the distance in units
// of each feature's length scale.
struct Covariance {
  const KernelFamily* family = nullptr;
  double shape = 0;
  Vector inverse_lengths;
  double amplitude = 1;
  Trend trend = Trend::kNone;
  double trend_scale = 1;

  // Of unit amplitude and length scales.
  static Covariance Of(const KernelChoice& choice, Index dimensions, Trend trend = Trend::kNone) {
    return {choice.family, choice.shape, Vector::Ones(dimensions), 1, trend};
  }
  static Covariance Load(RecordReader saved, Index dimensions);
  Record Save() const;

  Index dimensions() const { return inverse_lengths.size(); }
  Index trend_terms() const;
  // Without the trend, and of unit amplitude.
  Covariance Normalised() const { return {family, shape, inverse_lengths}; }
  double PriorVariance(std::span<const float> x) const;
  // trend_scale h(x)
  Matrix TrendTerms(Features x) const;

  // The length scales, and then the shape.
  Index correlation_parameters() const { return dimensions() + 1; }
};

// The gradient of something in the logarithm of each part of a Covariance.
struct CovarianceGradient {
  Eigen::RowVectorXd correlation;  // in its parameters
  double amplitude = 0;
  double trend_scale = 0;
};

}  // namespace gpserve
