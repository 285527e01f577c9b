#include "core/time/series.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/data/record_matrix.h"

namespace gpserve {
namespace {

constexpr double kFarthest = 1e12;  // in steps, whose cube is still finite

}  // namespace

Series Series::Load(RecordReader saved, Index functions) {
  Series series{saved.Number("origin"), saved.Positive("step"),
                Dynamics::Load(saved.Child("dynamics"))};
  const Index states = series.dynamics.states();
  series.last = {ReadMatrix<double>(saved, "last_mean", functions),
                 ReadMatrix<double>(saved, "last_covariance", states)};
  series.widening = saved.Positive("widening");
  series.knots = saved.Array("knots");
  series.states = ReadMatrix<double>(saved, "states", states * functions);
  series.variances = ToVector(saved.Array("variances", series.knots.size()));
  series.usual = ToVector(saved.Array("usual", static_cast<size_t>(functions)));
  series.usual_variance = saved.Positive("usual_variance");
  RecordReader::Require(
      series.last.mean.rows() == states && series.last.covariance.rows() == states, "last_mean");
  RecordReader::Require(!series.knots.empty() && std::ranges::is_sorted(series.knots) &&
                            series.states.rows() == std::ssize(series.knots) &&
                            series.variances.minCoeff() >= 0,
                        "knots");
  return series;
}

Record Series::Save() const {
  return RecordOf("origin", origin, "step", step, "dynamics", dynamics, "last_mean", last.mean,
                  "last_covariance", last.covariance, "widening", widening, "knots", knots,
                  "states", states, "variances", variances, "usual", usual, "usual_variance",
                  usual_variance);
}

double Series::Ahead(double steps, Eigen::Ref<Eigen::RowVectorXd> mean) const {
  const Vector loadings = dynamics.Loadings(knots.back() + steps);
  const double next =
      last.Forecast(dynamics, dynamics.PassageOf(std::min(steps, 1.0)), loadings, mean);
  const double variance = last.Forecast(dynamics, dynamics.PassageOf(steps), loadings, mean);
  return variance + ((widening - 1) * std::max(variance - next, 0.0));
}

double Series::At(const RowContext& row, Eigen::Ref<Eigen::RowVectorXd> mean) const {
  constexpr double kRounding = 1e-6;
  const bool at_last = std::abs(((row.time - origin) / step) - knots.back()) < kRounding;
  if (row.kind != RowKind::kLater || !at_last) return At(row.time, mean);
  return last.Forecast(dynamics, dynamics.PassageOf(1), dynamics.Loadings(knots.back()), mean);
}

void Series::AddLoadings(const RowContext& row, uint64_t family,
                         std::vector<Loading>& loadings) const {
  constexpr double kMostSteps = 1e4;
  if (std::isnan(row.time)) return;
  Eigen::RowVectorXd mean(usual.size());
  const double sd = std::sqrt(At(row, mean));
  const double ahead =
      std::min(std::round(((row.time - origin) / step) - knots.back()), kMostSteps);
  if (!(ahead >= 1)) return loadings.push_back({FactorOf(~family, row.time), sd});

  // The factors are the innovations of a Kalman filter that sees the future without noise. Those of
  // earlier steps are the same for every row. Far ahead it sees only some of the steps.
  std::vector<double> steps;
  for (int next = 1; next < ahead; next += 1 + (next / 8)) steps.push_back(next);
  steps.push_back(ahead);
  Matrix covariance = last.covariance;
  Matrix gains = Matrix::Zero(dynamics.states(), std::ssize(steps));
  Vector of_states;
  double passed = 0;
  for (Index k = 0; const double next : steps) {
    const Dynamics::Passage passage = dynamics.PassageOf(next - std::exchange(passed, next));
    passage.Carry(gains);
    passage.Carry(covariance);
    passage.Carry(covariance.transpose());
    dynamics.AddNoise(passage, covariance);
    of_states = dynamics.Loadings(knots.back() + next);
    Vector gain = covariance.lazyProduct(of_states);
    const double variance = gain.dot(of_states);
    gain *= variance > 0 ? 1 / std::sqrt(variance) : 0;
    covariance -= gain.lazyProduct(gain.transpose());
    gains.col(k++) = gain;
  }
  const Vector weights = sd * Vector(gains.transpose().lazyProduct(of_states)).normalized();
  for (Index k = 0; const double next : steps)
    loadings.push_back({FactorOf(family, next), weights[k++]});
}

double Series::At(double time, Eigen::Ref<Eigen::RowVectorXd> mean) const {
  if (std::isnan(time)) {
    mean = usual;
    return usual_variance;
  }
  const double at = std::clamp((time - origin) / step, -kFarthest, kFarthest);
  if (at >= knots.back()) return Ahead(at - knots.back(), mean);

  const auto value_of = [&](const Vector& weights, Index knot) -> Eigen::RowVectorXd {
    return weights.transpose().lazyProduct(
        Eigen::Map<const Matrix>(states.row(knot).data(), dynamics.states(), mean.size()));
  };
  Vector loadings = dynamics.Loadings(at);
  const auto next = static_cast<size_t>(std::ranges::upper_bound(knots, at) - knots.begin());
  const auto after = static_cast<Index>(next);
  if (next == 0) {
    // The past is like the future, with the slopes reversed.
    const double variance = Ahead(knots.front() - at, mean);
    dynamics.PassageOf(knots.front() - at).CarryBack(loadings);
    loadings.segment<2>(Dynamics::kSlope) *= -1;
    mean = value_of(loadings, 0);
    return variance;
  }
  const double gap = knots[next] - knots[next - 1];
  const double along = (at - knots[next - 1]) / gap;
  mean = ((1 - along) * value_of(loadings, after - 1)) + (along * value_of(loadings, after));
  // A bridge between the knots has the variance of a walk of this length.
  const Dynamics::Passage bridge = dynamics.PassageOf(gap * along * (1 - along));
  return std::lerp(variances[after - 1], variances[after], along) +
         loadings.dot(dynamics.NoiseTimes(bridge, loadings).col(0));
}

}  // namespace gpserve
