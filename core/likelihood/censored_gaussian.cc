#include "core/likelihood/censored_gaussian.h"

#include <algorithm>
#include <cmath>

#include "core/math/special.h"

namespace gpserve {

Derivatives CensoredGaussianLikelihood::At(Index first, Marginals f) const {
  constexpr double kOutlierSds = 4;
  const Index n = f.variance.size();
  Derivatives at{Vector(n), Matrix(n, 1), Vector(n)};
  for (Index i = 0; i < n; ++i) {
    const bool censored = set_.structure.OfRow(first + i).censored;
    const double error = values_[first + i] - f.mean(i, 0);
    const double variance =
        std::max(f.variance[i] + noise_, censored && error < 0 ? 0 : Square(error / kOutlierSds));
    const double sd = std::sqrt(variance);
    const double z = error / sd;
    at.value[i] = censored ? NormalLogCdf(-z) : NormalLogPdf(z) - std::log(sd);
    const double hazard = censored ? std::exp(NormalLogPdf(z) - at.value[i]) : z;
    at.gradient(i, 0) = hazard / sd;
    at.curvature[i] = (censored ? hazard * (hazard - z) : 1) / variance;
  }
  return at;
}

// The slope of a row's score in its variance is half its squared gradient less its curvature.
void CensoredGaussianLikelihood::Adapt(const Marginals& held_out) {
  for (int step = 0; step < 3; ++step) {
    const Derivatives at = At(0, held_out);
    const double ratio =
        (set_.Mean(at.gradient.cwiseAbs2()) + 1e-30) / (set_.Mean(at.curvature) + 1e-30);
    const double total = 1 / set_.Mean((held_out.variance.array() + noise_).inverse());
    noise_ = std::clamp(noise_ + (total * (ratio - 1)), std::max(noise_ / 5, 1e-10),
                        std::min(std::max(5 * noise_, total), 100.0));
  }
}

}  // namespace gpserve
