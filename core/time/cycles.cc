#include "core/time/cycles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <optional>
#include <unsupported/Eigen/FFT>

#include "core/time/series.h"

namespace gpserve {
namespace {

constexpr Index kMostTimes = 50'000;
constexpr double kFewestTurns = 3.5;  // of a cycle whose period has to be found too
constexpr int kMostFound = 2;
// In nats. A period that was searched for had many more chances to fit.
constexpr double kEvidenceOfCalendar = 3;
constexpr double kEvidenceOfFound = 8;

// The periodogram of what a cubic leaves of a timeline's first function.
class Periodogram {
 public:
  explicit Periodogram(const Timeline& timeline) : length_(timeline.length()) {
    const Eigen::ArrayXd shares = timeline.precisions / timeline.precisions.sum();
    const Eigen::ArrayXd along = (2 * timeline.times.array() / length_) - 1;
    Eigen::ArrayXd left = timeline.values.col(0);
    std::vector<Eigen::ArrayXd> powers;
    for (int degree = 0; degree <= 3; ++degree) {
      Eigen::ArrayXd power =
          degree == 0 ? Eigen::ArrayXd::Ones(along.size()).eval() : powers.back() * along;
      for (const Eigen::ArrayXd& earlier : powers)
        power -= (shares * power * earlier).sum() * earlier;
      powers.emplace_back(power / std::sqrt((shares * power.square()).sum() + 1e-300));
      left -= (shares * left * powers.back()).sum() * powers.back();
    }
    const double variance = (shares * left.square()).sum() +
                            (timeline.scatter.sum() / timeline.precisions.sum()) + 1e-300;

    cell_ = std::max(1.0, length_ / kMostCells);
    std::vector<double> cells(
        std::bit_ceil(static_cast<size_t>(kOversampling * ((length_ / cell_) + 1))));
    for (Index i = 0; i < left.size(); ++i) cells[CellOf(timeline, i)] += shares[i] * left[i];
    std::vector<std::complex<double>> spectrum;
    Eigen::FFT<double>().fwd(spectrum, cells);
    for (size_t k = 0; k <= cells.size() / 2; ++k)
      shares_.push_back(2 * std::norm(spectrum[k]) / variance);
    steps_ = cell_ * static_cast<double>(cells.size());
  }

  // The period, in steps, of the sharp peak that explains most, if that is at least this share of
  // the variance. It passes over the harmonics of known periods.
  std::optional<double> Peak(double least_share, const std::vector<double>& known) const {
    size_t best = 0;
    for (auto k = static_cast<size_t>(kFewestTurns * steps_ / length_); k < shares_.size(); ++k) {
      const double frequency = static_cast<double>(k) / steps_;
      const auto explains = [&](double period) {
        return std::abs(std::remainder(frequency, 1 / period)) * length_ < 2;
      };
      if (shares_[k] > (best > 0 ? shares_[best] : least_share) && shares_[k] >= shares_[k - 1] &&
          std::ranges::none_of(known, explains) && Sharpness(k) > kSharp)
        best = k;
    }
    if (best == 0) return std::nullopt;
    const double period = steps_ / Refined(best);
    // The strongest harmonic need not be the first.
    double multiple = 1;
    for (const double order : {2, 3, 4}) {
      const auto k = static_cast<size_t>(std::lround(Refined(best) / order));
      if (order * period * kFewestTurns < length_ && shares_[k] > shares_[best] / 50 &&
          Sharpness(k) > kSharp / 2)
        multiple = order;
    }
    return multiple * period;
  }

 private:
  static constexpr double kMostCells = 16'000;
  static constexpr double kOversampling = 6;
  static constexpr double kSharp = 15;

  // Times that are nearly a whole number of steps apart, as months are, take a cell each.
  size_t CellOf(const Timeline& timeline, Index i) const {
    return static_cast<size_t>(std::lround(timeline.times[i] / cell_));
  }

  // The height of a peak over the median of its surroundings.
  double Sharpness(size_t k) const {
    const auto reach = static_cast<size_t>(10 * steps_ / length_);
    std::vector<double> near(
        shares_.begin() + static_cast<Index>(k - std::min(reach, 2 * k / 3)),
        shares_.begin() + static_cast<Index>(std::min(k + reach, shares_.size())));
    const auto median = near.begin() + (std::ssize(near) / 2);
    std::ranges::nth_element(near, median);
    return shares_[k] / *median;
  }

  // The top of a parabola through a peak and its neighbours.
  double Refined(size_t k) const {
    if (k + 1 == shares_.size()) return static_cast<double>(k);
    const double bend = shares_[k - 1] - (2 * shares_[k]) + shares_[k + 1];
    return static_cast<double>(k) +
           (bend < 0 ? std::clamp((shares_[k - 1] - shares_[k + 1]) / (2 * bend), -0.5, 0.5) : 0);
  }

  double length_;
  double cell_ = 1;
  double steps_ = 1;            // that the transform spans
  std::vector<double> shares_;  // of the variance, that a wave of each frequency explains
};

// A period near a whole number of steps is taken for that, if the two stay in phase throughout.
double Snapped(double period, const Timeline& timeline) {
  const double whole = std::round(period);
  const bool even = std::abs(timeline.length() - std::round(timeline.length())) <
                    0.05 * timeline.length() / static_cast<double>(timeline.size());
  return even && std::abs((timeline.length() / period) - (timeline.length() / whole)) < 0.1
             ? whole
             : period;
}

}  // namespace

Seasonality FindSeasonality(const Readings& readings, const Clock& clock, Job& job) {
  constexpr Index kFewestTimes = 4;
  constexpr Index kFewestToSearch = 16;
  const Timeline timeline(readings, kMostTimes);
  Seasonality seasonality{clock.periods};
  if (timeline.size() < (clock.is_time ? kFewestTimes : kFewestToSearch)) return seasonality;

  std::optional<double> evidence;
  const auto evidence_so_far = [&] {
    if (!evidence) evidence = EvidenceOfSeries(timeline, seasonality.periods, job);
    return *evidence;
  };
  const auto adds = [&](double period, double least_gain) {
    std::vector<double> more = seasonality.periods;
    more.push_back(period);
    const double with = EvidenceOfSeries(timeline, more, job);
    if (with < evidence_so_far() + least_gain) return false;
    seasonality.periods = std::move(more);
    evidence = with;
    return true;
  };

  for (const double period : clock.is_date ? std::span(kCalendar) : std::span<const double>()) {
    const double steps = period / timeline.step;
    const auto is_same = [&](double known) { return std::abs(known - period) < 0.01 * period; };
    if (steps > 1.9 && timeline.length() > 1.4 * steps &&
        std::ranges::none_of(seasonality.periods, is_same))
      adds(period, kEvidenceOfCalendar);
  }
  if (timeline.size() >= kFewestToSearch) {
    const Periodogram periodogram(timeline);
    for (int found = 0; found < kMostFound; ++found) {
      std::vector<double> known = seasonality.periods;
      for (double& period : known) period /= timeline.step;
      const std::optional<double> peak =
          periodogram.Peak(clock.is_time || found > 0 ? 0.02 : 0.15, known);
      if (!peak || !adds(Snapped(*peak, timeline) * timeline.step, kEvidenceOfFound)) break;
    }
  }
  if (clock.is_time || !seasonality.periods.empty()) seasonality.evidence = evidence_so_far();
  return seasonality;
}

}  // namespace gpserve
