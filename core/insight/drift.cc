#include <algorithm>
#include <cmath>
#include <map>

#include "core/api/guarded.h"
#include "core/api/supervisor.h"
#include "core/data/errors.h"
#include "core/insight/new_rows.h"
#include "core/insight/predictive.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kFalseAlarms = 0.01;   // among the columns, their pairs and the predictions
constexpr double kShareOfPairs = 0.25;  // in those
// Any two large tables differ beyond chance, so a shift must be large enough to care about too.
constexpr double kLeastDistance = 0.05;
constexpr double kLeastMove = 0.15;
constexpr size_t kPairedColumns = 64;  // the most relevant, so that the cost is bounded

ThenAndNow<double> GreaterOf(ThenAndNow<double> a, ThenAndNow<double> b) {
  return {std::max(a.then, b.then), std::max(a.now, b.now)};
}

class Monitor final : public DriftMonitor {
 public:
  Monitor(const Predictive& model, std::vector<const ColumnProfile*> profiles, Vector relevance)
      : model_(model),
        training_sample_(*model.inputs().training_sample()),
        relevance_(std::move(relevance)),
        level_((1 - kShareOfPairs) * kFalseAlarms / static_cast<double>(profiles.size() + 1)),
        new_rows_(model.inputs(), std::move(profiles)) {}

  absl::Status Add(const Table& rows) override {
    if (rows.rows() == 0) return absl::OkStatus();
    return Guarded([&] {
      GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> of_rows, model_.Counts(rows, seen_));
      const auto add_answers = [&](InputBlock block) {
        block.repeats.clear();  // the reference rows recall no targets either
        const Eigen::RowVectorXd sums =
            ToVector(std::span(of_rows).subspan(block.first, block.rows()))
                .transpose()
                .lazyProduct(model_.Answers(block, std::nullopt));
        sums_ = sums_.size() == 0 ? sums : (sums_ + sums).eval();
      };
      // It checks every cell first, so a fault adds nothing.
      GPSERVE_RETURN_IF_ERROR(
          model_.inputs().ForEachBlock(rows, rows.rows(), seen_, add_answers).status());
      GPSERVE_RETURN_IF_ERROR(new_rows_.Add(rows, of_rows, seen_));
      seen_ += rows.rows();
      observations_ += ToVector(of_rows).sum();

      return absl::OkStatus();
    });
  }

  absl::StatusOr<DriftReport> Result() const override {
    if (observations_ == 0)
      return absl::InvalidArgumentError("there are no rows; send some to compare");
    return Guarded([&]() -> absl::StatusOr<DriftReport> {
      DriftReport report = Compare(/*with_copies=*/false);
      // The fit discounted its copies, and the new rows may or may not have been copied alike.
      if (!report.drifted || training_sample_.observations.size() == 0) return report;
      return std::ranges::min(
          report, Compare(/*with_copies=*/true), {}, [](const DriftReport& each) {
            return std::pair(each.drifted, std::ranges::count_if(each.columns, &Shift::drifted));
          });
    });
  }

 private:
  struct Compared {
    Shift shift;
    ThenAndNow<double> dependence;
    std::vector<Variate> variates = {};
  };

  DriftReport Compare(bool with_copies) const {
    const TwoSamples samples = new_rows_.BesideTraining(with_copies);
    DriftReport report{.rows = static_cast<size_t>(std::llround(observations_))};
    report.columns.resize(new_rows_.profiles().size());
    std::vector<size_t> paired;
    std::vector<std::vector<Variate>> variates;
    ThenAndNow<double> of_answers;
    const Vector shares = relevance_ / (relevance_.sum() + 1e-300);
    for (const Index j : OrderOf(-relevance_)) {
      Supervisor::Checkpoint();
      const auto c = static_cast<size_t>(j);
      Compared column = OfColumn(c, samples, with_copies);
      report.columns[c] = column.shift;
      of_answers.then += shares[j] * column.dependence.then;
      of_answers.now += shares[j] * column.dependence.now;
      // A column that has moved by itself would take the blame to all that go with it.
      if (column.shift.drifted || paired.size() == kPairedColumns) continue;
      paired.push_back(c);
      variates.push_back(std::move(column.variates));
    }
    // Between two even flags, moving a share of the rows changes their correlation by twice that.
    for (const auto& change : samples.ChangedPairs(variates, 2 * kLeastDistance)) {
      if (change.p_value >= kShareOfPairs * kFalseAlarms) continue;
      for (const size_t c : {paired[change.first], paired[change.second]}) {
        Shift& shift = report.columns[c];
        shift.distance = std::max(shift.distance, change.size / 2);
        shift.p_value = std::min(shift.p_value, change.p_value);
        shift.drifted = true;
      }
    }
    for (Index j = 0; Shift & shift : report.columns)
      shift.impact = shift.distance * relevance_[j++];
    std::ranges::stable_sort(report.columns, std::greater(), [](const Shift& shift) {
      return std::pair(shift.drifted, shift.impact);
    });
    report.predictions = OfPredictions(GreaterOf(of_answers, OfGroups(samples)), with_copies);
    report.drifted =
        report.predictions.drifted || (!report.columns.empty() && report.columns.front().drifted);
    return report;
  }

  // That of something which is constant within groups.
  ThenAndNow<double> OfGroups(const TwoSamples& samples) const {
    const auto groups = static_cast<double>(model_.inputs().row_contexts().group_count());
    if (groups == 0) return {};
    ThenAndNow<double> dependence = samples.DependenceOfGroups();
    if (training_sample_.profiled_rows.sample.counts.size() == 0)
      dependence.then = std::max(1 - (1 / training_sample_.rows_of_a_group), 0.0) / groups;
    return dependence;
  }

  Compared OfColumn(size_t c, const TwoSamples& samples, bool with_copies) const {
    const ColumnProfile& profile = *new_rows_.profiles()[c];
    const Variate counts{with_copies ? profile.observations() : profile.counts(),
                         new_rows_.histogram(c)};
    Compared column{{profile.name()}, {}};
    Shift& shift = column.shift;
    shift.distance =
        ((counts.now / counts.now.sum()) - (counts.then / counts.then.sum())).lpNorm<1>() / 2;
    if (profile.sample().empty()) {
      column.dependence = OfGroups(samples);
      shift.p_value = ChanceOfHistograms(counts, column.dependence, column.dependence);
    } else {
      auto [blank, values] =
          ColumnVariates::Of(profile.sample(), new_rows_.sample(c), profile.categorical());
      for (const Variate& each : values)
        column.dependence = GreaterOf(column.dependence, samples.Dependence(each));
      shift.p_value = ChanceOfHistograms(counts, samples.Dependence(blank), column.dependence);
      // A few effective rows cannot fill a histogram, but they can show how far a number has moved.
      if (!profile.categorical()) {
        const double of_means = samples.ChanceOfMeans(values.front(), column.dependence);
        shift.p_value = std::min(2 * std::min(shift.p_value, of_means), 1.0);
      }
      column.variates = std::move(values);
    }
    shift.drifted = shift.p_value < level_ && shift.distance > kLeastDistance;
    return column;
  }

  // Only their mean compares: a model is surer of the rows that it has learned from. A forecast is
  // meant to move, so there it raises no alarm.
  Shift OfPredictions(ThenAndNow<double> dependence, bool with_copies) const {
    const Predictive::Reference& then = model_.reference();
    const Vector& observations = training_sample_.observations;
    const Vector shares = with_copies ? Vector(observations / observations.sum()) : then.shares;
    const Index outputs = model_.classes() != nullptr ? then.answers.cols() : 1;
    const double rows = observations_;
    // The sample may lack a row that stands for many.
    const double sampled = std::min(
        1 / shares.squaredNorm(), static_cast<double>(shares.size()) / training_sample_.unevenness);
    const double error = std::sqrt((1 / EffectiveRows(sampled, dependence.then)) +
                                   (1 / EffectiveRows(rows, dependence.now)));
    Shift shift;
    for (Index k = 0; k < outputs; ++k) {
      const double mean = shares.dot(then.answers.col(k));
      const double sd =
          std::sqrt(shares.dot((then.answers.col(k).array() - mean).square().matrix()));
      if (!(sd > 1e-9 * std::abs(mean))) continue;
      const double move = std::abs((sums_[k] / rows) - mean) / sd;
      // The mean of a few skewed answers is far from normal, so its tail is taken as Bernstein
      // bounds it.
      const double reach = (then.answers.col(k).array() - mean).abs().maxCoeff() / sd;
      const double chance = 2 * static_cast<double>(outputs) *
                            std::exp(-Square(move / error) / (2 + (2 * reach * move / 3)));
      shift.distance = std::max(shift.distance, move);
      shift.p_value = std::min(shift.p_value, chance);
    }
    shift.impact = shift.distance;
    shift.drifted = shift.p_value < level_ && shift.distance > kLeastMove &&
                    model_.inputs().row_contexts().time.empty();
    return shift;
  }

  const Predictive& model_;
  const TrainingSample& training_sample_;
  Vector relevance_;  // of each column
  double level_;      // of the test of a column, or of the predictions
  NewRows new_rows_;
  Eigen::RowVectorXd sums_;  // of the answers
  size_t seen_ = 0;
  double observations_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<DriftMonitor>> Predictive::WatchDrift(
    const std::vector<ColumnSummary>& columns) const {
  if (!inputs().training_sample())
    return absl::FailedPreconditionError(
        "this model was stored without a profile of its training table; fit it again");
  if (inputs().training_sample()->profiles.empty())
    return absl::FailedPreconditionError(
        "this model has no predictors to watch, other than times and groups");
  std::map<std::string, double> relevance;
  for (const ColumnSummary& column : columns) {
    if (column.kind != ColumnKind::kIgnored) relevance[column.name] = column.relevance;
  }
  std::vector<const ColumnProfile*> watched;
  std::vector<double> of_watched;
  for (const ColumnProfile& profile : inputs().training_sample()->profiles) {
    if (!relevance.contains(profile.name())) continue;
    watched.push_back(&profile);
    of_watched.push_back(relevance[profile.name()]);
  }
  return std::make_unique<Monitor>(*this, std::move(watched), ToVector(of_watched));
}

}  // namespace gpserve
