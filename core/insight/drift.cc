#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <map>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/insight/predictive.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr double kFalseAlarms = 0.01;  // among all the columns and the predictions
// Any two large tables differ beyond chance, so a shift must be large enough to care about too.
constexpr double kLeastDistance = 0.05;
constexpr double kLeastMove = 0.15;

// The likelihood-ratio test of two histograms, each of which stands for fewer independent rows than
// it has.
double ChanceOfHistograms(Eigen::ArrayXd then, Eigen::ArrayXd now, double rows_of_a_group) {
  then /= std::max(rows_of_a_group, then.sum() / 1e6);
  now /= std::min(rows_of_a_group, now.sum());
  const double share = now.sum() / (now.sum() + then.sum());
  // The likelihood ratio stays sound where a bin expects next to nothing.
  const auto term = [](double seen, double expected) {
    return seen > 0 ? 2 * seen * std::log(seen / expected) : 0;
  };
  double statistic = 0;
  double bins = 0;
  for (Index k = 0; k < then.size(); ++k) {
    const double both = then[k] + now[k];
    statistic += term(now[k], share * both) + term(then[k], (1 - share) * both);
    bins += both > 0 ? 1 : 0;
  }
  // Williams' correction, for small samples.
  const double correction = 1 + ((bins + 1) / (6 * std::max(std::min(now.sum(), then.sum()), 1.0)));
  return bins > 1 && statistic > 0
             ? boost::math::gamma_q((bins - 1) / 2, std::min(statistic / correction / 2, 1e4))
             : 1;
}

class Monitor final : public DriftMonitor {
 public:
  Monitor(const Predictive& model, const std::vector<ColumnSummary>& columns)
      : model_(model), training_sample_(*model.inputs().training_sample()) {
    std::map<std::string, double> relevance;
    for (const ColumnSummary& column : columns) {
      if (column.kind != ColumnKind::kIgnored) relevance[column.name] = column.relevance;
    }
    for (const ColumnProfile& profile : training_sample_.profiles) {
      if (relevance.contains(profile.name()))
        columns_.push_back({&profile, relevance[profile.name()], 0 * profile.counts()});
    }
  }

  absl::Status Add(const Table& rows) override {
    if (rows.rows() == 0) return absl::OkStatus();
    return Guarded([&] {
      GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> of_rows, model_.Counts(rows, seen_));
      const auto add_answers = [&](const InputBlock& block) {
        const Eigen::RowVectorXd sums =
            ToVector(std::span(of_rows).subspan(block.first, block.rows()))
                .transpose()
                .lazyProduct(model_.Answers(block, std::nullopt));
        sums_ = sums_.size() == 0 ? sums : (sums_ + sums).eval();
      };
      // It checks every cell first, so a fault adds nothing.
      GPSERVE_RETURN_IF_ERROR(
          model_.inputs().ForEachBlock(rows, rows.rows(), seen_, add_answers).status());
      for (auto& [profile, relevance, counts] : columns_) {
        GPSERVE_ASSIGN_OR_RETURN(const Column* column, rows.Find(profile->name()));
        GPSERVE_ASSIGN_OR_RETURN(const std::vector<Index> bins, profile->BinsOf(*column, seen_));
        for (size_t row = 0; const Index bin : bins) counts[bin] += of_rows[row++];
      }
      seen_ += rows.rows();
      observations_ += ToVector(of_rows).sum();

      return absl::OkStatus();
    });
  }

  absl::StatusOr<DriftReport> Result() const override {
    if (observations_ == 0)
      return absl::InvalidArgumentError("there are no rows; send some to compare");
    return Guarded([&]() -> absl::StatusOr<DriftReport> {
      const double level = kFalseAlarms / static_cast<double>(columns_.size() + 1);
      DriftReport report{.rows = static_cast<size_t>(std::llround(observations_)),
                         .predictions = OfPredictions(level)};
      for (const auto& [profile, relevance, counts] : columns_) {
        const double distance =
            ((counts / counts.sum()) - (profile->counts() / profile->counts().sum())).lpNorm<1>() /
            2;
        const double chance =
            ChanceOfHistograms(profile->counts(), counts, training_sample_.rows_of_a_group);
        report.columns.push_back({profile->name(), distance, chance, distance * relevance,
                                  chance < level && distance > kLeastDistance});
      }
      std::ranges::stable_sort(report.columns, std::greater(), [](const Shift& shift) {
        return std::pair(shift.drifted, shift.impact);
      });
      report.drifted =
          report.predictions.drifted || (!report.columns.empty() && report.columns.front().drifted);
      return report;
    });
  }

 private:
  struct Watched {
    const ColumnProfile* profile;
    double relevance;
    Vector counts;
  };

  // Only their mean compares: a model is surer of the rows that it has learned from. A forecast is
  // meant to move, so there it raises no alarm.
  Shift OfPredictions(double level) const {
    const Predictive::Reference& then = model_.reference();
    const Index outputs = model_.classes() != nullptr ? then.answers.cols() : 1;
    const double rows = observations_;
    const double error =
        std::sqrt(training_sample_.rows_of_a_group * (then.shares.squaredNorm() + (1 / rows)));
    Shift shift;
    for (Index k = 0; k < outputs; ++k) {
      const double mean = then.shares.dot(then.answers.col(k));
      const double sd =
          std::sqrt(then.shares.dot((then.answers.col(k).array() - mean).square().matrix()));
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
    shift.drifted = shift.p_value < level && shift.distance > kLeastMove &&
                    model_.inputs().row_contexts().time.empty();
    return shift;
  }

  const Predictive& model_;
  const TrainingSample& training_sample_;
  std::vector<Watched> columns_;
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
  return std::make_unique<Monitor>(*this, columns);
}

}  // namespace gpserve
