#include "core/likelihood/censored_gaussian.h"

#include <algorithm>
#include <cmath>

#include "core/distribution/grid.h"
#include "core/math/special.h"

namespace gpserve {

Derivatives CensoredGaussianLikelihood::At(Index first, Marginals f) const {
  constexpr double kOutlierSds = 4;
  const Index n = f.variance.size();
  Derivatives at{Vector(n), Matrix(n, 1), Vector(n)};
  for (Index i = 0; i < n; ++i) {
    const bool censored = set_.structure.OfRow(first + i).censored;
    const double error = values_[first + i] - f.mean(i, 0);
    const double variance = std::max(f.variance[i] + (noise_ * factors_[first + i]),
                                     censored && error < 0 ? 0 : Square(error / kOutlierSds));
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
  // Censored rows alone are best explained with no noise at all, so the noise starts from what a
  // constant hazard shows in its early events. That floor falls fast, to spare precise predictors.
  constexpr double kPriorEvents = 4;
  constexpr double kPriorVariance = 3;
  const double censored = set_.Mean(set_.OfContexts(&RowContext::censored));
  const double prior = kPriorEvents * censored;
  const double least = std::max(
      kPriorVariance * Square(prior / (prior + ((1 - censored) * set_.weights.sum()))), 1e-10);
  for (int step = 0; step < 3; ++step) {
    const Derivatives at = At(0, held_out);
    const Eigen::ArrayXd factors = factors_.head(held_out.variance.size());
    const double ratio = (set_.Mean(factors * at.gradient.col(0).array().square()) + 1e-30) /
                         (set_.Mean(factors * at.curvature.array()) + 1e-30);
    const double total = 1 / set_.Mean(((held_out.variance.array() / factors) + noise_).inverse());
    noise_ = std::clamp(noise_ + (total * (ratio - 1)), std::max(noise_ / 5, least),
                        std::min(std::max({5 * noise_, total, least}), 100.0));
  }
  if (set_.structure.groups > 1) AdaptGroups(held_out);
}

// The groups' variances have a scaled inverse chi-squared prior. Its degrees are those under which
// the other rows of a group best predict each row's error.
void CensoredGaussianLikelihood::AdaptGroups(const Marginals& held_out) {
  constexpr double kLeastNats = 4;
  constexpr double kLeastGain = 0.01;  // for each row
  const Index n = held_out.variance.size();
  const Derivatives at = At(0, held_out);
  const Eigen::ArrayXd noises = Noises(n);
  // The expected square of each row's noise, relative to the shared variance.
  const Eigen::ArrayXd squares =
      (noises + (noises.square() * (at.gradient.col(0).array().square() - at.curvature.array())))
          .max(0) /
      noise_;
  const Eigen::ArrayXd weights = set_.weights.head(n);
  const Eigen::ArrayXd own = weights.min(1);
  const Eigen::ArrayXi groups = set_.OfContexts(&RowContext::group).head(n).cast<int>();
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(set_.structure.groups);
  Eigen::ArrayXd sizes = sums;
  for (Index i = 0; i < n; ++i) {
    sums[groups[i]] += weights[i] * squares[i];
    sizes[groups[i]] += weights[i];
  }

  // Heavy tails keep one far row from deciding.
  const auto score_of = [&](const Eigen::ArrayXd& factors) {
    const Eigen::ArrayXd errors = (values_.head(n) - held_out.mean.col(0)).array().square();
    const Eigen::ArrayXd variances = held_out.variance.array() + (noise_ * factors);
    const Eigen::ArrayXd seen = 1 - set_.OfContexts(&RowContext::censored).head(n).array();
    return -(weights * seen *
             (variances.log() +
              ((kStudentDegrees + 1) * (errors / variances / (kStudentDegrees - 1)).log1p())))
                .sum() /
           2;
  };
  const double pooled = sums.sum() / sizes.sum();
  double best = score_of(Eigen::ArrayXd::Constant(n, pooled)) +
                std::max(kLeastNats, kLeastGain * weights.sum());
  const bool had_factors = !std::exchange(group_factors_, {}).empty();
  factors_.setOnes();
  for (const double degrees : {32.0, 8.0, 2.0}) {
    double centre = pooled;
    for (int step = 0; step < 4; ++step)
      centre =
          sizes.sum() / (sizes * (degrees + sizes) / ((degrees * centre) + sums + 1e-12)).sum();
    const Eigen::ArrayXd factors = ((degrees * centre) + (sums(groups) - (own * squares)).max(0)) /
                                   (degrees + sizes(groups) - own);
    const double score = score_of(factors);
    if (score <= best) continue;
    best = score;
    factors_.head(n) = factors;
    const Eigen::ArrayXd of_groups = ((degrees * centre) + sums) / (degrees + sizes);
    group_factors_.assign(of_groups.begin(), of_groups.end());
  }
  if (had_factors && group_factors_.empty()) noise_ *= pooled;
}

}  // namespace gpserve
