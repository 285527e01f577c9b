#include "core/kernel/covariance.h"

#include <algorithm>

#include "core/math/special.h"

namespace gpserve {

const std::vector<KernelChoice>& NamedKernels() {
#define GPSERVE_CALL_KERNEL(name) name##Kernel(),
  static const std::vector<KernelChoice> kernels = {GPSERVE_FOR_EACH_KERNEL(GPSERVE_CALL_KERNEL)};
#undef GPSERVE_CALL_KERNEL
  return kernels;
}

Covariance Covariance::Load(RecordReader saved, Index dimensions) {
  const auto named =
      std::ranges::find(NamedKernels(), saved.Number("profile"),
                        [](const KernelChoice& c) -> double { return c.family->stored_number; });
  RecordReader::Require(named != NamedKernels().end(), "profile");
  const double shape = saved.Number("smoothness");
  const KernelFamily* family = named->family;
  RecordReader::Require(shape >= family->least_shape && shape <= family->most_shape, "smoothness");
  return {family,
          shape,
          ToVector(saved.Array("inverse_lengths", static_cast<size_t>(dimensions))),
          saved.Positive("amplitude"),
          saved.Choice("trend", Trend::kLinear),
          saved.Positive("trend_scale")};
}

Record Covariance::Save() const {
  return RecordOf("profile", family->stored_number, "smoothness", shape, "inverse_lengths",
                  inverse_lengths, "amplitude", amplitude, "trend", trend, "trend_scale",
                  trend_scale);
}

Index Covariance::trend_terms() const {
  if (trend == Trend::kNone) return 0;
  return trend == Trend::kConstant ? 1 : 1 + dimensions();
}

double Covariance::PriorVariance(std::span<const float> x) const {
  double trend_norm = trend == Trend::kNone ? 0 : 1;
  if (trend == Trend::kLinear) {
    for (const float value : x) trend_norm += Square(value);
  }
  return (dimensions() > 0 ? Square(amplitude) : 0) + (Square(trend_scale) * trend_norm);
}

Matrix Covariance::TrendTerms(Features x) const {
  Matrix terms = Matrix::Constant(x.rows(), trend_terms(), trend_scale);
  if (trend == Trend::kLinear) terms.rightCols(x.cols()) = trend_scale * x.cast<double>();
  return terms;
}

}  // namespace gpserve
