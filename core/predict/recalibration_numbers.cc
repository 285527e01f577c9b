// The fit of a numeric target's recalibration.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/math/special.h"
#include "core/model/clustered_mean.h"
#include "core/predict/recalibration_fit.h"

namespace gpserve {
namespace {

// The ways in which a correction may change.
enum class Move : uint8_t { kShift, kFactor, kSpread, kSlope };

Recalibration Multiplied(Recalibration each, double factor) {
  for (double* part : {&each.shift, &each.slope, &each.spread}) *part *= factor;
  return each;
}

// Searches for the shift, the slope and the spread of the rows that are not on a point mass.
class LevelSearch {
 public:
  LevelSearch(std::vector<const Outcome*> outcomes, Recalibration current)
      : outcomes_(std::move(outcomes)), current_(std::move(current)) {
    for (const Outcome* each : outcomes_) {
      const Eigen::Vector3d values(each->location.exposure,
                                   each->shape.Restore(each->location.mean), each->row.target);
      const Eigen::Vector3d scaled = values / (each->sd * each->shape.scale);
      moments_ += each->row.count * scaled * scaled.transpose();
      count_ += each->row.count;
    }
    moments_ /= count_;
    pivot_ = moments_(0, 1) / moments_(0, 0);
    variance_of_means_ = std::max(moments_(1, 1) - (pivot_ * moments_(0, 1)), 0.0);
  }

  // Returns the effective number of rows too. Nothing stands for no change.
  std::optional<Recalibration> Fit(double& effective_rows) const {
    using enum Move;
    const auto [shifted, multiplied, line] = LeastSquares();
    std::array<Form, 6> forms = {Climb({kShift}, {current_, shifted}),
                                 Climb({kFactor}, {current_, multiplied}),
                                 Climb({kSpread}, {current_})};
    forms[3] = Climb({kShift, kSpread}, {forms[0].best, forms[2].best});
    forms[4] = Climb({kFactor, kSpread}, {forms[1].best, forms[2].best});
    forms[5] = Climb({kShift, kSlope, kSpread}, {forms[3].best, forms[4].best, line});
    effective_rows = EffectiveRows(forms[5].best);

    // Schwarz's charge for a parameter, which would be too little for a handful of rows.
    const double charge = std::log(effective_rows + 30) / 2;
    const double unchanged = LogLikelihood(current_);
    Vector log_factors(forms.size());
    for (Index k = 0; const auto& [best, height, parameters] : forms) {
      const double gain = height - LogPrior(best) - unchanged;
      log_factors[k++] = (gain * effective_rows / count_) + LogPrior(best) - (charge * parameters);
    }
    const std::optional<Vector> weights = WeighForms(log_factors);
    if (!weights) return std::nullopt;
    Recalibration mean = current_;
    for (Index k = 0; const Form& form : forms) {
      const double weight = (*weights)[k++];
      mean.shift += weight * (form.best.shift - current_.shift);
      mean.slope += weight * (form.best.slope - current_.slope);
      mean.spread *= std::pow(form.best.spread / current_.spread, weight);
    }
    mean.spread = CautiousSpread(mean, effective_rows);
    return mean;
  }

 private:
  struct Form {
    Recalibration best = {};
    double height = -INFINITY;
    double parameters = 0;
  };

  // Rows that depend on each other look too narrow, and the new level is itself in doubt.
  double CautiousSpread(const Recalibration& each, double effective_rows) const {
    constexpr double kRowsOfPrior = 16;
    const double usual = current_.spread * std::min(each.slope / current_.slope, 1.0);
    const double trust = each.spread < usual ? effective_rows / (effective_rows + kRowsOfPrior) : 1;
    return usual * std::pow(each.spread / usual, trust) * std::sqrt(1 + (1 / effective_rows));
  }

  // A level that is many sds off leaves the likelihood flat, so these are where the climbs start.
  std::array<Recalibration, 3> LeastSquares() const {
    const Eigen::Vector3d mean(current_.shift, current_.slope, 0);
    const Eigen::Vector3d with_mean = moments_ * mean;
    const auto positive = [](double value) {
      return value > 0 && std::isfinite(value) ? value : 1;
    };
    const auto centred = [&](Recalibration each) {
      each.shift = (moments_(0, 2) / moments_(0, 0)) - (each.slope * pivot_);
      return each;
    };
    const double slope = (moments_(1, 2) - (pivot_ * moments_(0, 2))) / variance_of_means_;
    return {centred(current_), Multiplied(current_, positive(with_mean[2] / mean.dot(with_mean))),
            centred(Multiplied(current_, positive(slope / current_.slope)))};
  }

  // A step of 1 changes a typical row by about one of its sds.
  Recalibration Moved(Recalibration each, Move move, double step) const {
    const auto factor = [&](double mean_square) {
      return std::exp(step / std::max(each.slope * std::sqrt(mean_square) / each.spread, 1.0));
    };
    if (move == Move::kFactor) return Multiplied(each, factor(moments_(1, 1)));
    if (move == Move::kShift) each.shift += step * each.spread / std::sqrt(moments_(0, 0));
    if (move == Move::kSpread) each.spread *= std::exp(step);
    if (move == Move::kSlope) {
      const double slope = each.slope * factor(variance_of_means_);
      each.shift += (std::exchange(each.slope, slope) - slope) * pivot_;
    }
    return each;
  }

  // A pattern search, from the best of the starts.
  Form Climb(const std::vector<Move>& moves, const std::vector<Recalibration>& starts) const {
    constexpr int kMostRounds = 40;
    constexpr double kLongestStep = 4;
    Form form{.best = current_, .parameters = static_cast<double>(moves.size())};
    const auto rises = [&](const Recalibration& tried) {
      const double height = LogLikelihood(tried) + LogPrior(tried);
      if (!(height > form.height)) return false;
      form = {tried, height, form.parameters};
      return true;
    };
    for (const Recalibration& start : starts) rises(start);
    const double tolerance = 0.25 / std::sqrt(static_cast<double>(outcomes_.size()));
    const auto is_long = [&](double step) { return std::abs(step) > tolerance; };
    std::vector<double> steps(moves.size(), 0.5);
    for (int round = 0; round < kMostRounds && std::ranges::any_of(steps, is_long); ++round) {
      for (size_t k = 0; double& step : steps) {
        step *= rises(Moved(form.best, moves[k++], step)) ? 1.5 : -0.5;
        step = std::clamp(step, -kLongestStep, kLongestStep);
      }
    }
    return form;
  }

  // The slope may well be far from what it was. The spread stays near what it was, or goes with it.
  double LogPrior(const Recalibration& each) const {
    const double slope = std::log(each.slope / current_.slope);
    const double spread = std::log(each.spread / current_.spread);
    return -std::log1p(Square(2 * slope)) - (std::min(Square(spread), Square(spread - slope)) / 2);
  }

  // The distribution function of the rest, below and above all that would be recorded as the
  // target.
  static Interval Rank(const Outcome& outcome, const Recalibration& each) {
    const TargetShape& shape = outcome.shape;
    const Curve* curve = outcome.rest->curve();
    const double y = shape.Standardise(outcome.row.target);
    const double half = 1e-4 * outcome.sd * each.spread;
    Interval cell{y - half, y + half};
    if (IsRounded(outcome)) {
      const auto [low, high] = shape.lattice.Cell(outcome.row.target);
      cell = {shape.Standardise(low), shape.Standardise(high)};
    }
    const TargetMap back = each.MapAt(outcome.location, shape).Inverse();
    const Continuous& smooth = curve != nullptr ? *curve : *outcome.rest;
    const double high = smooth.Cdf(back(cell.high));
    return outcome.censored ? Interval{high, 1} : Interval{smooth.Cdf(back(cell.low)), high};
  }

  static bool IsRounded(const Outcome& outcome) {
    return outcome.shape.lattice.step > 0 && outcome.rest->curve() != nullptr;
  }

  // Up to a constant. A floor keeps one wild row from deciding.
  double LogLikelihood(const Recalibration& each) const {
    constexpr double kLeastProbability = 1e-14;
    Supervisor::Checkpoint();
    double sum = 0;
    for (const Outcome* outcome : outcomes_) {
      double probability = Rank(*outcome, each).width();
      if (probability > kLeastProbability && !outcome->censored && !IsRounded(*outcome))
        probability *= current_.spread / each.spread;
      sum += outcome->row.count * std::log(std::max(probability, kLeastProbability));
    }
    return sum;
  }

  // Rows may go together in their level, or in their spread.
  double EffectiveRows(const Recalibration& each) const {
    ClusteredMean levels;
    ClusteredMean spreads;
    for (const Outcome* outcome : outcomes_) {
      const double rank = Rank(*outcome, each).middle();
      levels.Add(rank, outcome->row);
      spreads.Add(std::abs(rank - 0.5), outcome->row);
    }
    return std::min(levels.Result(kAssumedCorrelation).effective_rows,
                    spreads.Result().effective_rows);
  }

  std::vector<const Outcome*> outcomes_;
  Recalibration current_;
  double count_ = 0;
  // The mean products of the exposure, the mean and the target, each over its row's sd.
  Eigen::Matrix3d moments_ = Eigen::Matrix3d::Zero();
  double pivot_ = 0;              // the usual mean for a unit of exposure
  double variance_of_means_ = 0;  // about that
};

std::ptrdiff_t MassOf(const Outcome& outcome) {
  return outcome.censored ? -1 : outcome.shape.MassAt(outcome.row.target);
}

// Whether more of them lie beyond a fence than slips would explain.
bool CrossFences(const std::vector<const Outcome*>& outcomes) {
  const auto beyond = std::ranges::count_if(outcomes, [](const Outcome* each) {
    const double y = each->shape.Standardise(each->row.target);
    return y < each->location.fences.low || y > each->location.fences.high;
  });
  return beyond > std::max<std::ptrdiff_t>(std::ssize(outcomes) / 20, 1);
}

// Each mass is a class, and so is the rest.
FittedClassRecalibration FitShares(const std::vector<Outcome>& outcomes,
                                   const ClassRecalibration& current) {
  const Index classes = std::ssize(current.offsets);
  Matrix log_shares(outcomes.size(), classes);
  std::vector<RowScore> rows;
  for (const Outcome& outcome : outcomes) {
    if (std::ssize(outcome.log_shares) != classes) continue;
    auto own = log_shares.row(std::ssize(rows));
    own = ToVector(outcome.log_shares);
    current.Apply(SpanOf(own));
    const std::ptrdiff_t mass = MassOf(outcome);
    rows.emplace_back(outcome.row).target = static_cast<double>(mass < 0 ? classes - 1 : mass);
  }
  if (rows.size() < kLeastCalibrationRows) return {current};
  return FitClassRecalibration(log_shares.topRows(std::ssize(rows)), rows, current);
}

}  // namespace

Outcome::Outcome(const Distribution& distribution, std::optional<double> its_exposure,
                 const RowScore& its_row, bool is_censored)
    : row(its_row),
      censored(is_censored),
      exposure(its_exposure),
      location(Recalibration::Location::Of(distribution, exposure)),
      shape(distribution.shape()),
      log_shares(distribution.log_shares().begin(), distribution.log_shares().end()) {
  const Curve* curve = distribution.rest().curve();
  const MeanAndVariance moments = (curve != nullptr ? *curve : distribution.rest()).Moments();
  sd = std::sqrt(std::max(moments.variance, 1e-24));
  if (curve != nullptr)
    loan = Supervisor::Borrow(3.0 * sizeof(double) * static_cast<double>(curve->knots().size()));
  rest = curve != nullptr ? shape.Rounded(*curve) : std::make_shared<Normal>(moments);
}

Calibrated FitRecalibration(const std::vector<Outcome>& outcomes, const Recalibration& current) {
  std::vector<RowScore> rows;
  std::vector<const Outcome*> of_rest;
  for (const Outcome& outcome : outcomes) {
    rows.push_back(outcome.row);
    const double y = outcome.row.target;
    // No correction could explain a value beyond a bound.
    if (MassOf(outcome) < 0 && y >= outcome.shape.bounds.low && y <= outcome.shape.bounds.high)
      of_rest.push_back(&outcome);
  }
  const FittedClassRecalibration shares = FitShares(outcomes, current.shares);
  double effective_rows = 0;
  std::optional<Recalibration> level;
  Recalibration start = current;
  start.fenced = current.fenced && !CrossFences(of_rest);
  if (of_rest.size() >= kLeastCalibrationRows)
    level = LevelSearch(std::move(of_rest), start).Fit(effective_rows);
  Recalibration fitted = level.value_or(current);
  fitted.shares = shares.recalibration;

  CalibrationSummary summary =
      SummariseCalibration(rows, level || shares.changed, [&](size_t i, bool after) {
        const Outcome& outcome = outcomes[i];
        double loss = 0;
        (after ? fitted : current)
            .Apply(Distribution(outcome.shape, *outcome.rest, outcome.log_shares), outcome.exposure,
                   [&](const Distribution& each) {
                     loss = -each.LogScore(outcome.row.target, outcome.censored);
                   });
        return loss;
      });
  const Recalibration& served = summary.changed ? fitted : current;
  summary.effective_rows = std::max(effective_rows, shares.effective_rows);
  summary.shift = served.shift;
  summary.slope = served.slope;
  summary.spread = served.spread;
  return {fitted.Save(), summary};
}

}  // namespace gpserve
