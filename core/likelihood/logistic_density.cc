#include "core/likelihood/logistic_density.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace gpserve {
namespace {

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

LogisticDensityLikelihood::LogisticDensityLikelihood(GridRows rows, const WarpedGrid& grid,
                                                     Index frequencies, SpectralDensity spectrum,
                                                     bool pooled)
    : rows_(std::move(rows)),
      t_(grid.t),
      cosines_(Cosines(t_, frequencies)),
      spectrum_(std::move(spectrum)),
      log_masses_(grid.grid.Masses().array().log().cast<float>()) {
  if (!pooled) return;
  pooled_.setZero(t_.size());
  for (Index i = 0; const Span span : rows_.observed) {
    const double weight = IsCensored(i) ? 0 : rows_.weights[i];
    ++i;
    ForKnotsIn(span, t_.size(), [&](Index j, double share) { pooled_[j] += weight * share; });
  }
}

Outputs LogisticDensityLikelihood::OutputsAt(const Hyperparameters& hyper) const {
  const Spectrum spectrum(spectrum_, hyper[Hyperparameters::kFrequency], functions());
  return {Vector::Zero(functions()), Vector::Zero(functions()), spectrum.sd, spectrum.slope};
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
    // Only the two knots on each side of a wall are partly cut.
    const Index first = std::clamp(static_cast<Index>(allowed.low), Index{0}, p.size());
    const Index end = std::clamp(static_cast<Index>(allowed.high) + 2, first, p.size());
    p.head(first).setConstant(kNever);
    p.tail(p.size() - end).setConstant(kNever);
    Index j = first;
    for (; j < end && static_cast<float>(j) < allowed.low + 1; ++j) cut(j);
    for (j = std::max(j, static_cast<Index>(allowed.high)); j < end; ++j) cut(j);
  }
  return Simd<float>().Softmax(h);
}

double LogisticDensityLikelihood::AddCensored(Index row, const Eigen::RowVectorXf& p,
                                              Eigen::Ref<Eigen::RowVectorXf> sums) const {
  const Span span = rows_.observed[static_cast<size_t>(row)];
  Eigen::RowVectorXf within = p;
  for (Index j = 0; j < p.size() && static_cast<float>(j) < span.low + 1; ++j)
    within[j] *= static_cast<float>(HatShare(j, span));
  const double probability = within.sum() + 1e-30;
  sums += static_cast<float>(rows_.weights[row] / probability) * within;
  return rows_.weights[row] * std::log(probability);
}

Derivatives LogisticDensityLikelihood::At(Index first, Marginals f) const {
  FloatMatrix slopes = f.mean.cast<float>();
  Vector values = DifferentiateEach(first, slopes);
  std::adjacent_difference(values.begin(), values.end(), values.begin());
  const Vector shares = rows_.weights.segment(first, values.size()).cwiseInverse();
  return {shares.cwiseProduct(values), shares.asDiagonal() * slopes.cast<double>(),
          Vector::Ones(values.size())};
}

double LogisticDensityLikelihood::Differentiate(Index first, View<float> f) const {
  if (pooled_.size() == 0) return DifferentiateEach(first, f)[f.rows() - 1];
  FloatMatrix h = f * cosines_;
  const double seen = pooled_.dot(h.row(0).cast<double>());
  double value = seen - (pooled_.sum() * Normalise(0, SpanOf(h)));
  const Eigen::RowVectorXf p = h;
  h = (pooled_ - (pooled_.sum() * p.cast<double>())).cast<float>();
  for (Index i = 0; i < std::ssize(rows_.censored); ++i) {
    if (!IsCensored(i)) continue;
    value += AddCensored(i, p, h.row(0));
    h -= static_cast<float>(rows_.weights[i]) * p;
  }
  f.noalias() = h * cosines_.transpose();
  return value;
}

Vector LogisticDensityLikelihood::DifferentiateEach(Index first, View<float> f) const {
  FloatMatrix h = f * cosines_;
  Vector sums(h.rows());
  double sum = 0;
  for (Index i = 0; i < h.rows(); ++i) {
    const double weight = rows_.weights[first + i];
    const Span observed = rows_.observed[static_cast<size_t>(first + i)];
    auto row = h.row(i);
    if (IsCensored(first + i)) {
      Normalise(first + i, SpanOf(row));
      const Eigen::RowVectorXf p = row;
      row *= static_cast<float>(-weight);
      sums[i] = sum += AddCensored(first + i, p, row);
      continue;
    }
    ForKnotsIn(observed, h.cols(), [&](Index j, double share) { sum += weight * share * row[j]; });
    sums[i] = sum -= weight * Normalise(first + i, SpanOf(row));
    row *= static_cast<float>(-weight);
    ForKnotsIn(observed, h.cols(),
               [&](Index j, double share) { row[j] += static_cast<float>(weight * share); });
  }
  f.noalias() = h * cosines_.transpose();
  return sums;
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
