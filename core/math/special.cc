#include "core/math/special.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>

namespace gpserve {
namespace {

namespace policies = boost::math::policies;
using Policy = policies::policy<policies::promote_double<false>,
                                policies::domain_error<policies::ignore_error>,
                                policies::overflow_error<policies::ignore_error>>;
using Student = boost::math::students_t_distribution<double, Policy>;

}  // namespace

double NormalCdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

double NormalLogCdf(double z) {
  if (z > 3) return std::log1p(-NormalCdf(-z));
  if (z > -30) return std::log(NormalCdf(z));
  // The asymptotic series of Mills' ratio, just before erfc underflows.
  const double u = 1 / (z * z);
  return NormalLogPdf(z) - std::log(-z) + std::log1p(u * (-1 + (u * (3 - (15 * u)))));
}

double NormalQuantile(double level) {
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * level, Policy());
}

double LogGamma(double x) {
  int sign = 0;  // std::lgamma would write this to a global
  return lgamma_r(x, &sign);
}

double StudentLogPdf(double z, double degrees) {
  const double peak = boost::math::tgamma_delta_ratio((degrees + 1) / 2, -0.5, Policy()) /
                      std::sqrt(degrees * std::numbers::pi);
  return std::log(peak) - ((degrees + 1) / 2 * std::log1p(z * z / degrees));
}

double StudentQuantile(double level, double degrees) { return quantile(Student(degrees), level); }

double LogAdd(double a, double b) {
  const auto [low, high] = std::minmax(a, b);
  return std::isinf(low) ? high : high + std::log1p(std::exp(low - high));
}

double LogSumExp(std::span<const double> values) {
  const double top = std::ranges::max(values);
  double sum = 0;
  for (const double value : values) sum += std::exp(value - top);
  return top + std::log(sum);
}

}  // namespace gpserve
