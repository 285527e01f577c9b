#include "core/kernel/covariance.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {
namespace {

RadialKernel LoadKernel(RecordReader saved, Index dimensions) {
  const auto named =
      std::ranges::find(NamedKernels(), saved.Number("profile"),
                        [](const KernelChoice& c) -> double { return c.family->stored_number; });
  RecordReader::Require(named != NamedKernels().end(), "profile");
  const double shape = saved.Number("smoothness");
  const KernelFamily* family = named->family;
  RecordReader::Require(shape >= family->least_shape && shape <= family->most_shape, "smoothness");
  return {family, shape, ToVector(saved.Array("inverse_lengths", static_cast<size_t>(dimensions))),
          saved.Positive("amplitude")};
}

}  // namespace

const std::vector<KernelChoice>& NamedKernels() {
#define GPSERVE_CALL_KERNEL(name) name##Kernel(),
  static const std::vector<KernelChoice> kernels = {GPSERVE_FOR_EACH_KERNEL(GPSERVE_CALL_KERNEL)};
#undef GPSERVE_CALL_KERNEL
  return kernels;
}

RadialKernel RadialKernel::On(const std::vector<Index>& features) const {
  RadialKernel masked{family, shape, Vector::Zero(inverse_lengths.size()), amplitude};
  masked.inverse_lengths(features) = inverse_lengths(features);
  return masked;
}

Covariance Covariance::Load(RecordReader saved, Index dimensions) {
  Covariance covariance{{LoadKernel(saved, dimensions)},
                        saved.Choice("trend", Trend::kLinear),
                        saved.Positive("trend_scale")};
  for (const RecordReader& added : saved.Children("added_kernels")) {
    covariance.kernels.push_back(LoadKernel(added, dimensions));
  }
  return covariance;
}

Record Covariance::Save() const {
  Record record = kernels.front().Save();
  Put(record, "added_kernels", std::span(kernels).subspan(1), "trend", trend, "trend_scale",
      trend_scale);
  return record;
}

Index Covariance::trend_terms() const {
  if (trend == Trend::kNone) return 0;
  return trend == Trend::kConstant ? 1 : 1 + dimensions();
}

double Covariance::amplitude() const {
  double variance = 0;
  for (const RadialKernel& kernel : kernels) variance += Square(kernel.amplitude);
  return std::sqrt(variance);
}

double Covariance::Share(const RadialKernel& kernel) const {
  return Square(kernel.amplitude / amplitude());
}

Vector Covariance::Metric() const {
  Vector squares = Vector::Zero(dimensions());
  for (const RadialKernel& kernel : kernels)
    squares += Share(kernel) * kernel.inverse_lengths.cwiseAbs2();
  return squares.cwiseSqrt();
}

Covariance Covariance::Normalised() const {
  Covariance normalised{kernels};
  for (RadialKernel& kernel : normalised.kernels) kernel.amplitude /= amplitude();
  return normalised;
}

double Covariance::PriorVariance(std::span<const float> x) const {
  double trend_norm = trend == Trend::kNone ? 0 : 1;
  if (trend == Trend::kLinear) {
    for (const float value : x) trend_norm += Square(value);
  }
  return (dimensions() > 0 ? Square(amplitude()) : 0) + (Square(trend_scale) * trend_norm);
}

Matrix Covariance::TrendTerms(Features x) const {
  Matrix terms = Matrix::Constant(x.rows(), trend_terms(), trend_scale);
  if (trend == Trend::kLinear) terms.rightCols(x.cols()) = trend_scale * x.cast<double>();
  return terms;
}

}  // namespace gpserve
