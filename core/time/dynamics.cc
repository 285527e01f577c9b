#include "core/time/dynamics.h"

#include <cmath>
#include <numbers>

#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kGustSteps = 5;

}  // namespace

Dynamics Dynamics::Load(RecordReader saved) {
  Dynamics dynamics{saved.Positive("length"), saved.Array("frequencies")};
  const size_t states = kHarmonics + (2 * dynamics.frequencies.size());
  dynamics.start = ToVector(saved.Array("start", states));
  dynamics.drift = ToVector(saved.Array("drift", states));
  RecordReader::Require(dynamics.start.minCoeff() >= 0 && dynamics.drift.minCoeff() >= 0, "drift");
  return dynamics;
}

Dynamics::Passage Dynamics::PassageOf(double steps) const {
  // The first swing is what the rows of one time share, and the last lies midway, on a log scale,
  // between a step and the whole length.
  const std::array<double, kSwingCount> lifetimes = {0.2, 2.5, 4 + (0.7 * std::sqrt(length))};
  const double lost = -std::expm1(-steps / kGustSteps);
  Passage passage{steps, 1 - lost, kGustSteps * lost};
  for (size_t k = 0; k < lifetimes.size(); ++k)
    passage.swings_kept[k] = std::exp(-steps / lifetimes[k]);
  return passage;
}

Vector Dynamics::Loadings(double time) const {
  Vector loadings = Vector::Ones(states());
  loadings[kSlope] = loadings[kGust] = 0;
  for (Index k = kHarmonics; const double frequency : frequencies) {
    const double turns = time * frequency;
    const double angle = 2 * std::numbers::pi * (turns - std::round(turns));
    loadings[k++] = std::cos(angle);
    loadings[k++] = std::sin(angle);
  }
  return loadings;
}

Dynamics::Block Dynamics::FirstNoise(const Passage& passage) const {
  const double steps = passage.steps;
  const double lost = 1 - passage.gust_kept;
  const double gust = start[kGust];
  Block noise = Block::Zero();
  noise(kLevel, kLevel) =
      (drift[kLevel] * steps) + (drift[kSlope] * steps * steps * steps / 3) +
      (gust * Square(kGustSteps) * std::max((2 * steps / kGustSteps) - (lost * (2 + lost)), 0.0));
  noise(kLevel, kSlope) = noise(kSlope, kLevel) = drift[kSlope] * steps * steps / 2;
  noise(kSlope, kSlope) = drift[kSlope] * steps;
  noise(kLevel, kGust) = noise(kGust, kLevel) = gust * kGustSteps * lost * lost;
  noise(kGust, kGust) = gust * lost * (2 - lost);
  for (Index k = kSwings; const double kept : passage.swings_kept) {
    noise(k, k) = start[k] * (1 - (kept * kept));
    ++k;
  }
  return noise;
}

void Dynamics::AddNoise(const Passage& passage, Matrix& covariance) const {
  const Index rest = states() - kHarmonics;
  covariance.topLeftCorner<kHarmonics, kHarmonics>() += FirstNoise(passage);
  covariance.diagonal().tail(rest) += passage.steps * drift.tail(rest);
}

Matrix Dynamics::NoiseTimes(const Passage& passage, const Matrix& columns) const {
  Matrix product = (passage.steps * drift).asDiagonal() * columns;
  product.topRows<kHarmonics>() = FirstNoise(passage).lazyProduct(columns.topRows<kHarmonics>());
  return product;
}

}  // namespace gpserve
