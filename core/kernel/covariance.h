#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/data/record_reader.h"
#include "core/kernel/kernel.h"
#include "core/math/matrix.h"

namespace gpserve {

// amplitude^2 rho(r^2), where r is the distance in units of each feature's length scale.
struct RadialKernel {
  const KernelFamily* family = nullptr;
  double shape = 0;
  Vector inverse_lengths;  // 0 for a feature that it ignores
  double amplitude = 1;

  // Of unit amplitude and length scales.
  static RadialKernel Of(const KernelChoice& choice, Index dimensions) {
    return {choice.family, choice.shape, Vector::Ones(dimensions)};
  }
  Record Save() const {
    return RecordOf("profile", family->stored_number, "smoothness", shape, "inverse_lengths",
                    inverse_lengths, "amplitude", amplitude);
  }
  // The same kernel, on these features alone.
  RadialKernel On(const std::vector<Index>& features) const;
};

// Explicit terms h(x) beside the kernels. Unlike those, they do not fade far from the data.
enum class Trend : uint8_t { kNone, kConstant, kLinear };

// A GP's prior: the sum of some kernels, plus trend_scale^2 h(x).h(x'). The sum is handled as one
// amplitude times one correlation, so processes and samplers need not know how many kernels there
// are.
struct Covariance {
  std::vector<RadialKernel> kernels;  // at least one
  Trend trend = Trend::kNone;
  double trend_scale = 1;

  static Covariance Load(RecordReader saved, Index dimensions);
  Record Save() const;

  Index dimensions() const { return kernels.front().inverse_lengths.size(); }
  Index trend_terms() const;
  double amplitude() const;
  // A kernel's share of the squared amplitude.
  double Share(const RadialKernel& kernel) const;
  // The inverse length scales of the sum, which say what rows are near each other.
  Vector Metric() const;
  // Without the trend, and of unit amplitude.
  Covariance Normalised() const;
  double PriorVariance(std::span<const float> x) const;
  // trend_scale h(x)
  Matrix TrendTerms(Features x) const;

  // For each kernel in turn: its amplitude, unless it is the first; its length scales; its shape.
  Index correlation_parameters() const { return (std::ssize(kernels) * (dimensions() + 2)) - 1; }
};

// The gradient of something in the logarithm of each part of a Covariance.
struct CovarianceGradient {
  Eigen::RowVectorXd correlation;  // in its parameters, while the amplitude of the sum stays
  double amplitude = 0;
  double trend_scale = 0;
};

}  // namespace gpserve
