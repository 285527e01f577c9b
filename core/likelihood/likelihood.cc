#include "core/likelihood/likelihood.h"

#include <numeric>

namespace gpserve {

Outputs Likelihood::OutputsAt(const Hyperparameters& /*hyper*/) const {
  const Vector zero = Vector::Zero(functions());
  return {zero, zero, Vector::Ones(functions()), zero};
}

double Likelihood::DifferentiateAround(Index first, View<float> f, const Vector& offset,
                                       double variance) const {
  const Derivatives at = At(first, {f.cast<double>().rowwise() + offset.transpose(),
                                    Vector::Constant(f.rows(), variance)});
  const auto own = weights().segment(first, f.rows());
  f = (own.asDiagonal() * at.gradient).cast<float>();
  return std::inner_product(own.begin(), own.end(), at.value.begin(), 0.0);
}

}  // namespace gpserve
