// The distributions of several targets, given some of them, and the probabilities of events.

#include <algorithm>
#include <cmath>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/joint/copula.h"
#include "core/joint/event.h"
#include "core/joint/given.h"
#include "core/joint/joint_model.h"
#include "core/math/special.h"
#include "core/predict/query_checks.h"

namespace gpserve {
namespace {

constexpr Index kMostResampled = 8192;  // particles

// The quantiles of some weighted values.
class WeightedQuantiles {
 public:
  WeightedQuantiles(const Vector& values, const Vector& weights) : order_(OrderOf(values)) {
    for (double sum = 0; const Index i : order_) levels_.push_back(sum += weights[i]);
  }

  // The index of the value.
  Index At(double level) const {
    return order_[static_cast<size_t>(std::lower_bound(levels_.begin(), levels_.end() - 1, level) -
                                      levels_.begin())];
  }

 private:
  std::vector<Index> order_;
  std::vector<double> levels_;
};

// Gathers what a query asks about the targets that are not given.
class JointAnswers {
 public:
  JointAnswers(const JointModel& model, const Given& given, const DensityQuery& query)
      : model_(model), chain_(model.chain()), given_(given), rows_(given.rows()), query_(query) {
    for (size_t k = 0; k < chain_.size(); ++k) {
      if (!given.Has(k)) asked_.push_back(k);
    }
  }

  absl::StatusOr<DensityAnswer> Gather() && {
    for (const size_t k : asked_) GPSERVE_RETURN_IF_ERROR(AddTarget(k));
    if (!std::ranges::all_of(asked_, [&](size_t k) { return IsExact(k); })) {
      if (query_.anomaly || query_.band > 0 || query_.latent || query_.function_draws > 0)
        return absl::InvalidArgumentError(
            "anomaly, band, latent and draws need all the earlier targets to be given, and no "
            "later one; leave them out");
      for (size_t row = 0; row < rows_.rows(); ++row) Reweigh(row);
    }
    if (query_.y_from_table) GPSERVE_RETURN_IF_ERROR(AddLogDensity());
    if (query_.samples > 0) GPSERVE_RETURN_IF_ERROR(AddSamples());
    return std::move(answer_);
  }

 private:
  // Whether one of its link's models gives a target's distribution as it is.
  bool IsExact(size_t k) const {
    return given_.reach() <= k &&
           (given_.empty() || !chain_[k].conditional || (given_.IsPrefix() && given_.reach() == k));
  }

  // Each target has its own stream.
  DensityQuery QueryOf(size_t k) const {
    DensityQuery own = query_;
    own.seed = Random(query_.seed, k).Bits();
    return own;
  }

  // If that is not exact, it is the target's alone for now.
  absl::Status AddTarget(size_t k) {
    const ChainLink& link = chain_[k];
    const bool follows = IsExact(k) && !given_.empty() && link.conditional;
    const Predictive& model = follows ? *link.conditional : *link.alone;
    const Table extended =
        follows ? given_.AfterPrefix().Rows(0, static_cast<Index>(rows_.rows())) : Table();
    const Table& rows = follows ? extended : rows_;
    DensityQuery own = QueryOf(k);
    own.samples = 0;
    if (query_.y_from_table) own.y.assign(rows.rows(), NAN);
    if (query_.y_from_table && rows.Find(link.target).ok()) {
      GPSERVE_ASSIGN_OR_RETURN(own.y, model.Targets(rows, own.first_row));
    }
    TargetAnswer& target = answer_.targets.emplace_back(link.target);
    if (model.classes() == nullptr) {
      // So that asking only for samples is not taken as asking for nothing.
      own.novelty = true;
      GPSERVE_ASSIGN_OR_RETURN(target.density, model.ConditionalDensity(rows, own));
      if (!query_.novelty) target.density.novelty.clear();
      CountUnseen(target.density.unseen_categories);
      return absl::OkStatus();
    }
    GPSERVE_ASSIGN_OR_RETURN(target.classes, model.PredictProba(rows, {own.band, own.first_row}));
    CountUnseen(target.classes->unseen_categories);
    for (size_t row = 0; const double y : own.y) {
      target.density.at_y.log_density.push_back(
          std::isnan(y) ? y : target.classes->classes[static_cast<size_t>(y)].log_probability[row]);
      ++row;
    }
    target.density.at_y.y = own.y;
    return absl::OkStatus();
  }

  // They are counted once, for all the targets.
  void CountUnseen(UnseenCategories& of_target) {
    answer_.unseen_categories.merge(of_target);
    of_target.clear();
  }

  // Replaces the answers that are not exact by those of importance sampling.
  void Reweigh(size_t row) {
    const Particles particles = given_.At(row, chain_.size());
    const double evidence = query_.y_from_table ? given_.LogEvidence(row) : NAN;
    for (size_t place = 0; const size_t k : asked_) {
      TargetAnswer& target = answer_.targets[place++];
      if (IsExact(k)) continue;
      if (target.classes) {
        ReweighClasses(row, k, target);
        continue;
      }
      ReweighNumber(row, particles.values().col(static_cast<Index>(k)), particles.Weights(),
                    target.density);
      DensityValues& at_y = target.density.at_y;
      if (at_y.y.empty()) continue;
      at_y.log_density[row] = given_.LogEvidence(row, k, at_y.y[row]) - evidence;
      at_y.density[row] = std::exp(at_y.log_density[row]);
    }
  }

  void ReweighClasses(size_t row, size_t k, TargetAnswer& target) const {
    std::vector<ClassProbabilities>& classes = target.classes->classes;
    std::vector<double> logs;
    while (logs.size() < classes.size())
      logs.push_back(given_.LogEvidence(row, k, static_cast<double>(logs.size())));
    const double total = LogSumExp(logs);
    for (size_t c = 0; c < classes.size(); ++c) {
      classes[c].log_probability[row] = logs[c] - total;
      classes[c].probability[row] = std::exp(logs[c] - total);
    }
    target.classes->most_probable[row] =
        static_cast<size_t>(std::ranges::max_element(logs) - logs.begin());
    DensityValues& at_y = target.density.at_y;
    if (!at_y.y.empty() && !std::isnan(at_y.y[row]))
      at_y.log_density[row] = logs[static_cast<size_t>(at_y.y[row])] - total;
  }

  static void ReweighNumber(size_t row, const Vector& values, const Vector& weights,
                            DensityAnswer& answer) {
    const auto share = [&](const auto& holds) {
      return std::min(holds.select(weights.array(), 0).sum(), 1.0);
    };
    if (!answer.mean.empty()) {
      answer.mean[row] = weights.dot(values);
      answer.sd[row] =
          (weights.array().sqrt() * (values.array() - answer.mean[row])).matrix().stableNorm();
    }
    const WeightedQuantiles quantiles(values, weights);
    for (auto& [level, value] : answer.quantiles) value[row] = values[quantiles.At(level)];
    for (auto& [value, probability] : answer.masses)
      probability[row] = share(values.array() == value);
    if (!answer.at_y.y.empty() && !std::isnan(answer.at_y.y[row]))
      answer.at_y.cdf[row] = share(values.array() <= answer.at_y.y[row]);
  }

  absl::Status AddLogDensity() {
    answer_.log_density.assign(rows_.rows(), NAN);
    if (!std::ranges::all_of(chain_,
                             [&](const ChainLink& link) { return rows_.Find(link.target).ok(); }))
      return absl::OkStatus();
    GPSERVE_ASSIGN_OR_RETURN(answer_.log_density, model_.LogScores(rows_, query_.first_row));
    for (size_t row = 0; !given_.empty() && row < rows_.rows(); ++row)
      answer_.log_density[row] -= given_.LogEvidence(row);
    return absl::OkStatus();
  }

  // Each target's copula gives the levels of its samples, which then turn into values.
  absl::Status AddSamples() {
    GPSERVE_RETURN_IF_ERROR(AddLevels());
    for (size_t row = 0; row < rows_.rows(); ++row) {
      Particles particles = UpToTheLastGiven(row);
      for (size_t place = 0; const size_t k : asked_) {
        std::vector<double>& samples = answer_.targets[place++].density.samples[row];
        if (k >= given_.reach()) particles.Draw(ToVector(samples));
        std::ranges::copy(particles.values().col(static_cast<Index>(k)), samples.begin());
      }
    }
    return absl::OkStatus();
  }

  // Rows share only what the earlier targets leave unexplained. So the copula is that of the model
  // that draws the target, at typical values of those.
  absl::Status AddLevels() {
    const auto count = static_cast<Index>(rows_.rows());
    Particles typical(chain_, rows_, 1);
    for (size_t k = 0, place = 0; k <= asked_.back(); ++k) {
      if (given_.Has(k)) {
        typical.Observe(given_.ValuesOf(k));
        continue;
      }
      const ChainLink& link = chain_[k];
      const Predictive& model = link.conditional ? *link.conditional : *link.alone;
      const Table rows = typical.Rows(0, count);
      const Copula copula(model, rows, QueryOf(k));
      auto& levels = answer_.targets[place++].density.samples;
      const auto add = [&](const InputBlock& block) {
        for (size_t i = 0; i < block.rows(); ++i) levels.push_back(copula.LevelsOf(block, i));
      };
      GPSERVE_RETURN_IF_ERROR(
          model.inputs().ForEachBlock(rows, rows.rows(), query_.first_row, add).status());
      if (k < asked_.back()) typical.Draw(Vector::Constant(count, 0.5));
    }
    return absl::OkStatus();
  }

  // A particle for each sample. If they have to be weighed, the first target's levels pick them.
  Particles UpToTheLastGiven(size_t row) const {
    const auto samples = static_cast<Index>(query_.samples);
    if (given_.IsPrefix()) return given_.AfterPrefix(row, samples);
    const Particles particles = given_.At(
        row, given_.reach(), std::clamp(samples, Particles::kUsualCopies, kMostResampled));
    const WeightedQuantiles quantiles(particles.values().col(static_cast<Index>(asked_.front())),
                                      particles.Weights());
    std::vector<Index> picks;
    for (const double level : answer_.targets.front().density.samples[row])
      picks.push_back(quantiles.At(level));
    return particles.Resampled(picks);
  }

  const JointModel& model_;
  const Chain& chain_;
  const Given& given_;
  const Table& rows_;
  const DensityQuery& query_;
  std::vector<size_t> asked_;  // the targets that are not given
  DensityAnswer answer_;
};

// The last target that matters is integrated exactly, and those before it by importance sampling.
double ProbabilityAt(const Event& event, const Given& given, size_t row) {
  const size_t last = *event.Targets().rbegin();
  const Particles particles = given.At(row, std::max(last, given.reach()));
  const Vector weights = particles.Weights();
  double probability = 0;
  if (last < given.reach()) {
    for (Index i = 0; i < particles.size(); ++i)
      probability += event.Holds(particles.values().row(i)) ? weights[i] : 0;
  } else {
    particles.ForEachNext([&](Index i, const Univariate& each) {
      probability += weights[i] * event.Probability(particles.values().row(i), last, each);
    });
  }
  return std::min(probability, 1.0);
}

}  // namespace

absl::StatusOr<DensityAnswer> JointModel::ConditionalDensity(const Table& rows,
                                                             const DensityQuery& query) const {
  return Guarded([&]() -> absl::StatusOr<DensityAnswer> {
    GPSERVE_RETURN_IF_ERROR(Enforce({
        {!query.y.empty(),
         "the model has several targets; put their values in the table, and set y_from_table"},
        {!query.grid.empty() || query.grid_points > 0,
         "a grid is only for a model of one target; ask for quantiles or samples"},
    }));
    const size_t count = RowsAskedAbout(rows, 0);
    DensityQuery of_one = query;
    if (query.y_from_table) of_one.y.resize(count);
    GPSERVE_RETURN_IF_ERROR(CheckQuery(of_one, count));
    size_t values = chain_.size() * ValuesPerRow(query);
    for (const ChainLink& link : chain_) {
      if (const Categories* classes = link.alone->classes())
        values += ValuesPerRow(ClassQuery{query.band}, classes->size());
    }
    GPSERVE_RETURN_IF_ERROR(CheckAnswerSize(count, values));
    GPSERVE_ASSIGN_OR_RETURN(const Given given, Given::Of(chain_, rows, query));
    return JointAnswers(*this, given, query.OrUsual()).Gather();
  });
}

absl::StatusOr<std::vector<double>> JointModel::EventProbabilities(
    const Table& rows, const DensityQuery& query) const {
  return Guarded([&]() -> absl::StatusOr<std::vector<double>> {
    GPSERVE_ASSIGN_OR_RETURN(const Event event, Event::Parse(query.event, chain_, reading_));
    GPSERVE_ASSIGN_OR_RETURN(const Given given, Given::Of(chain_, rows, query));
    std::vector<double> probabilities;
    if (!given.empty() || event.Targets().size() > 1) {
      for (size_t row = 0; row < given.rows().rows(); ++row)
        probabilities.push_back(ProbabilityAt(event, given, row));
      return probabilities;
    }
    // That of one target agrees with the rest of what is said about it.
    const size_t k = *event.Targets().begin();
    const Chain alone = {{chain_[k].target, chain_[k].alone}};
    Particles(alone, given.rows(), 1).ForEachNext([&](Index /*row*/, const Univariate& each) {
      probabilities.push_back(event.Probability(Vector::Zero(std::ssize(chain_)), k, each));
    });
    return probabilities;
  });
}

}  // namespace gpserve
