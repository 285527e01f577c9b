#include "core/train/quadrature.h"

#include <algorithm>
#include <cmath>

#include "core/math/eigensystem.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kProbe = 0.1;
constexpr double kWidestAxis = 1;  // in log units
constexpr double kNegligibleWeight = 0.01;

}  // namespace

std::vector<QuadraturePoint> QuadratureAround(Refit refit, const Hyperparameters& mode) {
  std::vector<Index> slots;
  for (const Index slot : {Hyperparameters::kScale, Hyperparameters::kAmplitude,
                           Hyperparameters::kNoise, Hyperparameters::kFrequency}) {
    if (mode.is_free(slot)) slots.push_back(slot);
  }
  // Without predictors, the constant term's scale is the only amplitude.
  if (mode.dimensions() == 0 && mode.is_free(Hyperparameters::kTrendScale)) {
    slots.push_back(Hyperparameters::kTrendScale);
  }
  std::vector<QuadraturePoint> points = {{mode}};
  if (slots.empty()) return points;

  const Index axes = std::ssize(slots);
  const auto moved = [&](const Vector& step) {
    Hyperparameters hyper = mode;
    for (Index i = 0; const Index slot : slots) hyper.Set(slot, mode[slot] + step[i++]);
    return hyper;
  };
  const auto posterior = [&](const Hyperparameters& hyper) {
    Evidence evidence = refit(hyper);
    evidence.value += hyper.LogPrior();
    evidence.gradient = Vector(evidence.gradient + hyper.LogPriorGradient())(slots).eval();
    return evidence;
  };
  const Evidence top = posterior(mode);
  Matrix curvature(axes, axes);
  for (Index i = 0; i < axes; ++i) {
    const Index slot = slots[static_cast<size_t>(i)];
    const double probe = mode[slot] + kProbe > mode.prior(slot).high ? -kProbe : kProbe;
    curvature.row(i) =
        (top.gradient - posterior(moved(probe * Vector::Unit(axes, i))).gradient) / probe;
  }
  const Eigensystem shape = Decompose((curvature + curvature.transpose()) / 2);

  // At this radius, weights of 1 for the mode and 1/2 for the rest match a Gaussian's covariance.
  const double radius = std::sqrt(static_cast<double>(axes) + 1);
  for (Index i = 0; i < axes; ++i) {
    const double sd = std::min(1 / std::sqrt(shape.values[i]), kWidestAxis);
    for (const double side : {-radius, radius}) {
      const Hyperparameters hyper = moved(side * sd * shape.vectors.row(i));
      const double surprise = posterior(hyper).value - top.value + (Square(radius) / 2);
      points.push_back({hyper, std::exp(std::min(surprise, Square(radius) / 2)) / 2});
    }
  }
  std::erase_if(points,
                [](const QuadraturePoint& point) { return point.weight < kNegligibleWeight; });
  double total = 0;
  for (const QuadraturePoint& point : points) total += point.weight;
  for (QuadraturePoint& point : points) point.weight /= total;
  return points;
}

}  // namespace gpserve
