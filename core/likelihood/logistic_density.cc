#include "core/likelihood/logistic_density.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/math/linear_algebra.h"

namespace gpserve {
namespace {

// The Matern order, or 0 for the squared exponential.
double OrderOf(Kernel kernel) {
  switch (kernel) {
    case Kernel::kSe:
      return 0;
    case Kernel::kMatern52:
      return 2.5;
    case Kernel::kMatern12:
      return 0.5;
    case Kernel::kMatern32:
      return 1.5;
    default:
      return 6;
  }
}

// Calls visit(knot, share) so that the shares average a function that is linear between knots.
template <typename Visit>
void ForKnotsIn(Span span, Index knots, const Visit& visit) {
  const Index first = std::min(static_cast<Index>(span.low), knots - 2);
  if (span.high <= static_cast<float>(first + 1) || span.high - span.low < 1e-2F) {
    const double along = std::min(((span.low + span.high) / 2) - static_cast<float>(first), 1.0F);
    visit(first, 1 - along);
    visit(first + 1, along);
    return;
  }
  const double width = static_cast<double>(span.high) - span.low;
  for (Index j = first; j <= std::min(static_cast<Index>(span.high) + 1, knots - 1); ++j) {
    visit(j, HatShare(j, span) / width);
  }
}

}  // namespace

FloatMatrix Cosines(const Vector& t, Index frequencies) {
  return FloatMatrix::NullaryExpr(frequencies, t.size(), [&](Index k, Index j) {
    const double angle = std::numbers::pi * static_cast<double>(k + 1) * t[j];
    return static_cast<float>(std::numbers::sqrt2 * std::cos(angle));
  });
}

Spectrum::Spectrum(Kernel kernel, double log_frequency, Index frequencies) {
  const Eigen::ArrayXd q =
      (Eigen::ArrayXd::LinSpaced(frequencies, 1, static_cast<double>(frequencies)) /
       std::exp(log_frequency))
          .square() /
      std::max(2 * OrderOf(kernel), 1.0);
  const double order = OrderOf(kernel);
  const Eigen::ArrayXd log_sd =
      order == 0 ? (-q / 4).eval() : (-(order + 0.5) / 2 * q.log1p()).eval();
  sd = (log_sd - log_sd[0]).max(-15).exp().matrix().normalized();
  slope = order == 0 ? (q / 2).eval() : ((order + 0.5) * q / (1 + q)).eval();
  slope.array() -= sd.cwiseAbs2().dot(slope);
}

double Spectrum::FrequencyOf(double length) { return 1 / (std::numbers::pi * length); }

LogisticDensityLikelihood::LogisticDensityLikelihood(const GridRows& rows, const Grid& grid,
                                                     const FloatMatrix& cosines, bool pooled)
    : rows_(rows), cosines_(cosines), log_masses_(grid.Masses().array().log().cast<float>()) {
  if (!pooled) return;
  pooled_.setZero(grid.size());
  for (Index i = 0; const Span span : rows.observed) {
    const double weight = rows.weights[i++];
    ForKnotsIn(span, grid.size(), [&](Index j, double share) { pooled_[j] += weight * share; });
  }
}

double LogisticDensityLikelihood::Normalise(Index row, std::span<float> h) const {
  Eigen::Map<Eigen::RowVectorXf> p(h.data(), std::ssize(h));
  p += log_masses_;
  if (!rows_.allowed.empty()) {
    constexpr float kNever = -1e30F;
    const Span allowed = rows_.allowed[static_cast<size_t>(row)];
    const auto cut = [&](Index j) {
      const double share = HatShare(j, allowed);
      p[j] += share > 0 ? std::log(static_cast<float>(share)) : kNever;
    };
    Index j = 0;
    for (; j < p.size() && static_cast<float>(j) < allowed.low + 1; ++j) cut(j);
    for (j = std::max(j, static_cast<Index>(allowed.high)); j < p.size(); ++j) cut(j);
  }
  return Simd<float>().Softmax(h);
}

double LogisticDensityLikelihood::Differentiate(Index first, View<float> f) const {
  FloatMatrix h = f * cosines_;
  if (pooled_.size() > 0) {
    const double seen = pooled_.dot(h.row(0).cast<double>());
    const double value = seen - (pooled_.sum() * Normalise(0, SpanOf(h)));
    h = (pooled_ - (pooled_.sum() * h.row(0).cast<double>())).cast<float>();
    f.noalias() = h * cosines_.transpose();
    return value;
  }
  double sum = 0;
  for (Index i = 0; i < h.rows(); ++i) {
    const double weight = rows_.weights[first + i];
    const Span observed = rows_.observed[static_cast<size_t>(first + i)];
    auto row = h.row(i);
    ForKnotsIn(observed, h.cols(), [&](Index j, double share) { sum += weight * share * row[j]; });
    sum -= weight * Normalise(first + i, SpanOf(row));
    row *= static_cast<float>(-weight);
    ForKnotsIn(observed, h.cols(),
               [&](Index j, double share) { row[j] += static_cast<float>(weight * share); });
  }
  f.noalias() = h * cosines_.transpose();
  return sum;
}

Matrix LogisticDensityLikelihood::Coupling(const FloatMatrix& f) const {
  FloatMatrix p = f * cosines_;
  for (Index i = 0; i < p.rows(); ++i) Normalise(i, SpanOf(p.row(i)));
  const Eigen::VectorXf shares =
      (rows_.weights.head(p.rows()) / rows_.weights.head(p.rows()).sum()).cast<float>();
  const Eigen::RowVectorXf mean = shares.transpose() * p;
  const FloatMatrix at_knots = cosines_ * mean.cwiseSqrt().asDiagonal();
  const FloatMatrix expected =
      shares.cwiseSqrt().asDiagonal() * FloatMatrix(p * cosines_.transpose());
  const FloatMatrix coupling =
      FloatMatrix(at_knots * at_knots.transpose()) - FloatMatrix(expected.transpose() * expected);
  return coupling.cast<double>();
}

}  // namespace gpserve
