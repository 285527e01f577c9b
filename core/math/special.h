#pragma once

#include <cstddef>
#include <span>

namespace gpserve {

inline constexpr double kLogSqrtTwoPi = 0.91893853320467274178;

constexpr double Square(double x) { return x * x; }

constexpr double NormalLogPdf(double z) { return (-z * z / 2) - kLogSqrtTwoPi; }
double NormalCdf(double z);
// Accurate however far into the lower tail.
double NormalLogCdf(double z);
double NormalQuantile(double level);
// The index-th of so many evenly spread values of a standard normal.
inline double NormalScore(std::ptrdiff_t index, std::ptrdiff_t count) {
  return NormalQuantile((static_cast<double>(index) + 0.5) / static_cast<double>(count));
}

double LogGamma(double x);

double StudentLogPdf(double z, double degrees);

double StudentQuantile(double level, double degrees);

// log(exp(a) + exp(b))
double LogAdd(double a, double b);
double LogSumExp(std::span<const double> values);

}  // namespace gpserve
