// The Kalman filter and smoother, against the dense GP that they stand for.
#include <gtest/gtest.h>

#include <Eigen/Dense>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/time/kalman.h"

namespace gpserve {
namespace {

constexpr double kNoise = 0.7;

// The covariance of each part, from its definition.
double KernelOf(const Dynamics& dynamics, double s, double t) {
  const double both = std::min(s, t);
  const double apart = std::abs(s - t);
  const auto& start = dynamics.start;
  const auto& drift = dynamics.drift;
  const double life = -1 / std::log(dynamics.PassageOf(1).gust_kept);
  double sum = start[Dynamics::kLevel] + (drift[Dynamics::kLevel] * both) +
               (start[Dynamics::kSlope] * s * t) +
               (drift[Dynamics::kSlope] * both * both * ((both / 3) + (apart / 2))) +
               (start[Dynamics::kGust] * life * life *
                ((2 * both / life) - 1 + std::exp(-s / life) + std::exp(-t / life) -
                 std::exp(-apart / life)));
  for (Index k = Dynamics::kSwings; const double kept : dynamics.PassageOf(1).swings_kept)
    sum += start[k++] * std::pow(kept, apart);
  for (Index k = Dynamics::kHarmonics; const double frequency : dynamics.frequencies) {
    sum += (start[k] + (drift[k] * both)) * std::cos(2 * std::numbers::pi * frequency * apart);
    k += 2;
  }
  return sum;
}

class KalmanFilter : public testing::TestWithParam<int> {
 protected:
  // Uneven times, some of which come twice.
  static Readings SomeReadings(Random random) {
    constexpr Index kRows = 25;
    const auto draw = [&](auto law) { return Vector(Vector::NullaryExpr(kRows, law)); };
    return {draw([&] { return std::floor(40 * random.Uniform()) * 0.37; }),
            Normals(kRows, 1, random), draw([&] { return 0.5 + random.Uniform(); }),
            Vector::Ones(kRows)};
  }
  static Dynamics SomeDynamics(Random random) {
    const auto variances = [&] {
      return Vector(Vector::NullaryExpr(Dynamics::kHarmonics + 2,
                                        [&] { return 0.1 * std::exp(2 * random.Normal()); }));
    };
    Dynamics dynamics{30, {random.Uniform() / 2}, variances(), variances() / 20};
    dynamics.start.tail<1>() = dynamics.start.segment<1>(Dynamics::kHarmonics);
    dynamics.drift.tail<1>() = dynamics.drift.segment<1>(Dynamics::kHarmonics);
    return dynamics;
  }

  double TimeOf(Index row) const {
    return (readings_.times[row] - timeline_.origin) / timeline_.step;
  }
  Eigen::MatrixXd Covariance() const {
    const Index n = readings_.times.size();
    return Eigen::MatrixXd::NullaryExpr(n, n, [&](Index i, Index j) {
      return KernelOf(dynamics_, TimeOf(i), TimeOf(j)) +
             (i == j ? kNoise / readings_.precisions[i] : 0);
    });
  }
  // The dense GP's mean and variance at a time, given the rows that are not at the time `without`.
  std::pair<double, double> Dense(double time, double without = -1) const {
    std::vector<Index> rows;
    for (Index i = 0; i < readings_.times.size(); ++i) {
      if (TimeOf(i) != without) rows.push_back(i);
    }
    const Vector cross = Vector::NullaryExpr(readings_.times.size(), [&](Index i) {
      return KernelOf(dynamics_, TimeOf(i), time);
    })(rows);
    const Vector weights = Eigen::MatrixXd(Covariance()(rows, rows)).ldlt().solve(cross);
    return {weights.dot(readings_.values.col(0)(rows)),
            KernelOf(dynamics_, time, time) - weights.dot(cross)};
  }

  Readings readings_ = SomeReadings(Random(GetParam()));
  Timeline timeline_{readings_, 100};
  Dynamics dynamics_ = SomeDynamics(Random(GetParam(), 1));
  Kalman kalman_{timeline_, dynamics_};
};

TEST_P(KalmanFilter, HasTheEvidenceOfTheDenseGp) {
  const auto factor = Covariance().ldlt();
  const Vector y = readings_.values.col(0);
  EXPECT_NEAR(kalman_.Filter(dynamics_, kNoise),
              -(y.dot(factor.solve(y)) + factor.vectorD().array().log().sum()) / 2, 1e-6);
}

TEST_P(KalmanFilter, SmoothsAndHoldsOutAsTheDenseGpDoes) {
  const Kalman::Smoothed smoothed = kalman_.Smooth(dynamics_, kNoise);
  for (Index i = 0; const double time : timeline_.times) {
    EXPECT_NEAR(smoothed.states.row(i).dot(dynamics_.Loadings(time)), Dense(time).first, 1e-6);
    EXPECT_NEAR(smoothed.held_out(i, 0), Dense(time, time).first, 1e-6);
    EXPECT_NEAR(smoothed.held_out_variance[i], Dense(time, time).second, 1e-6);
    ++i;
  }
}

TEST_P(KalmanFilter, ForecastsAsTheDenseGpDoes) {
  Belief last;
  kalman_.Filter(dynamics_, kNoise, [&](Index /*time*/, const Belief& belief) { last = belief; });
  for (const double ahead : {0.0, 0.3, 4.0, 50.0}) {
    const double time = timeline_.length() + ahead;
    Eigen::RowVectorXd mean(1);
    const double variance =
        last.Forecast(dynamics_, dynamics_.PassageOf(ahead), dynamics_.Loadings(time), mean);
    EXPECT_NEAR(mean[0], Dense(time).first, 1e-5);
    EXPECT_NEAR(variance / Dense(time).second, 1, 1e-6);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, KalmanFilter, testing::Range(0, 4));

}  // namespace
}  // namespace gpserve
