#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <string_view>
#include <vector>

#include "core/kernel/hyperparameters.h"
#include "core/math/special.h"
#include "core/process/layout.h"

// The textbook's formulas, and what the tests of the mathematics share.
namespace gpserve::dense {

// The kernels from their definitions: the Matern through the Bessel function.
inline double Correlation(const KernelFamily& family, double s, double r) {
  const std::string_view name = family.shape_name;
  if (name.empty()) return std::exp(-r * r / 2);
  if (name == "smoothness") return std::exp(s - std::sqrt((s * s) + ((1 + s) * r * r)));
  if (name == "alpha") return std::pow(1 + (r * r / (2 * s)), -s);
  const double u = std::sqrt(2 * s) * r;
  return r == 0 ? 1
                : std::pow(2, 1 - s) / std::tgamma(s) * std::pow(u, s) * std::cyl_bessel_k(s, u);
}

inline Matrix Between(const Covariance& prior, const FloatMatrix& a, const FloatMatrix& b) {
  return Matrix::NullaryExpr(a.rows(), b.rows(), [&](Index i, Index j) {
    const Vector gap = (a.row(i).cast<double>() - b.row(j).cast<double>()).transpose();
    const double r = gap.cwiseProduct(prior.inverse_lengths).norm();
    return (prior.trend == Trend::kConstant ? Square(prior.trend_scale) : 0) +
           (Square(prior.amplitude) * Correlation(*prior.family, prior.shape, r));
  });
}

// Every named kernel, and a smoother Matern.
inline std::vector<Covariance> SomeForms(Trend trend) {
  std::vector<Covariance> forms;
  for (const KernelChoice& kernel : NamedKernels())
    forms.push_back(Covariance::Of(kernel, 3, trend));
  forms.push_back(Covariance::Of(MaternKernel(5.5), 3, trend));
  return forms;
}

// All but the shape are free.
inline Hyperparameters SomeHyperparameters(const Covariance& form, Random& random) {
  Hyperparameters hyper(form);
  for (Index slot = 0; slot < hyper.size(); ++slot) {
    if (slot != Hyperparameters::kShape) hyper.SetPrior(slot, {0.3 * random.Normal(), 1});
  }
  return hyper;
}

inline std::vector<Layout> SomeLayouts(const FloatMatrix& x) {
  constexpr Arithmetic kDouble = Arithmetic::kDouble;
  return {{x.rows(), FloatMatrix(x.topRows(x.rows() / 3)), kDouble},
          {x.rows(), Layout::AllAtOnce(), kDouble},
          {x.rows(), SplitIntoNeighbourhoods(x, Vector::Ones(x.cols()), x.rows() / 2), kDouble}};
}

template <typename EvidenceAt>
void ExpectGradientMatches(const Hyperparameters& hyper, const EvidenceAt& evidence_at,
                           double tolerance) {
  constexpr double kStep = 1e-3;
  const Vector gradient = evidence_at(hyper).gradient;
  for (const Index slot : hyper.FreeSlots()) {
    Hyperparameters up = hyper;
    Hyperparameters down = hyper;
    up.Set(slot, hyper[slot] + kStep);
    down.Set(slot, hyper[slot] - kStep);
    const double numeric = (evidence_at(up).value - evidence_at(down).value) / (2 * kStep);
    EXPECT_NEAR(gradient[slot], numeric, tolerance * (1 + std::abs(numeric))) << "slot " << slot;
  }
}

}  // namespace gpserve::dense
