#include "core/models/density/density_model.h"

#include <utility>

#include "core/api/guarded.h"
#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/distribution/mixture.h"
#include "core/math/special.h"
#include "core/predict/objective.h"
#include "core/predict/recalibration_fit.h"
#include "core/predict/tally.h"

namespace gpserve {
namespace {

class DensityEvaluator final : public TallyingEvaluator<DensityTally> {
 public:
  DensityEvaluator(const DensityModel& model, const DensityTally& empty)
      : TallyingEvaluator(model.inputs().row_contexts(), empty, empty), model_(model) {
    if (model.parts().inputs.row_contexts().censored.empty()) return;
    model_tally_.RankDurations();
    baseline_tally_.RankDurations();
  }

 private:
  absl::Status Score(const Table& rows, size_t first_row) override {
    const ConditionalDistribution& plain = model_.parts().stack.baseline();
    const Densities rest = plain.estimator->Predict(
        InputBlock::Of(FloatMatrix::Zero(1, model_.inputs().dimensions())), plain.shape);
    const Vector log_shares =
        plain.shares ? Vector(plain.shares->frequencies().array().log()) : Vector();
    const Distribution baseline(plain.shape, *rest.front(), SpanOf(log_shares));
    const auto baseline_quantiles = DensityTally::QuantilesOf(baseline);

    return model_.ForEachObserved(
        rows, first_row, [&](const Distribution& distribution, double y, bool censored) {
          const double count = Count(y);
          if (count == 0) return;
          model_tally_.Add(distribution, DensityTally::QuantilesOf(distribution), y, censored,
                           count);
          baseline_tally_.Add(baseline, baseline_quantiles, y, censored, count);
        });
  }

  const DensityModel& model_;
};

class NumberUnivariate final : public Univariate {
 public:
  explicit NumberUnivariate(const Distribution& distribution) : distribution_(distribution) {}

  double Quantile(double level) const override { return distribution_.Quantile(level); }
  double LogScore(double y) const override { return distribution_.LogScore(y); }

  Interval CdfAround(double y) const override {
    const TargetShape& shape = distribution_.shape();
    const double up_to = distribution_.Cdf(y);
    if (!shape.discrete) return {std::max(up_to - distribution_.Probability(y), 0.0), up_to};
    const double step = shape.lattice.step;
    const bool is_point = std::abs(shape.lattice.Nearest(y) - y) < 0.02 * step;
    return {is_point ? distribution_.Cdf(y - (step / 2)) : up_to, up_to};
  }

 private:
  const Distribution& distribution_;
};

double SdOf(const Distribution& distribution) {
  return distribution.shape().scale * std::sqrt(distribution.StandardisedMoments().variance);
}

// The baseline of a regression is one too, but of no features.
bool IsGpRegression(const ConditionalDistribution& model, Index dimensions) {
  const LatentFunction* function = model.estimator->latent_function();
  return function != nullptr && function->mode().predictor->covariance().dimensions() == dimensions;
}

DensityModel::Parts ReadParts(RecordReader saved) {
  InputSpace inputs(saved.Child("inputs"));
  const Index dimensions = inputs.dimensions();
  DensityModel::Parts parts{std::move(inputs), saved.Text("target"),
                            Stack<ConditionalDistribution>::Load(saved.Child("stack"), dimensions)};
  RecordReader::Require(!parts.stack.baseline().rate, "rate");
  for (const auto& [model, features, weights] : parts.stack.members) {
    // A rate has another scale in each row, so it cannot be mixed.
    RecordReader::Require(
        !model.rate ||
            std::ranges::all_of(weights, [](double weight) { return weight == 0 || weight == 1; }),
        "rate");
  }
  if (saved.Has("surrogate")) {
    parts.surrogate = ConditionalDistribution::Load(saved.Child("surrogate"), dimensions);
    RecordReader::Require(IsGpRegression(*parts.surrogate, dimensions), "surrogate");
  }
  if (saved.Has("recalibration"))
    parts.recalibration = Recalibration::Load(saved.Child("recalibration"),
                                              parts.stack.baseline().shape.masses.size());
  return parts;
}

}  // namespace

DensityModel::DensityModel(RecordReader saved, SurrogateFit fit_surrogate)
    : parts_(ReadParts(saved)), fit_surrogate_(fit_surrogate) {}

Record DensityModel::Save() const {
  return RecordOf("inputs", parts_.inputs, "target", parts_.target, "stack", parts_.stack,
                  "surrogate", parts_.surrogate, "fits_surrogate", fit_surrogate_ != nullptr,
                  "recalibration", parts_.recalibration);
}

const ConditionalDistribution* DensityModel::GpRegression() const {
  return parts_.stack.Find([&](const ConditionalDistribution& each) {
    return IsGpRegression(each, inputs().dimensions());
  });
}

void DensityModel::ForEachMixture(const InputBlock& run,
                                  ConditionalDistribution::Visitor visit) const {
  const RowKind kind = run.row_context(0).kind;
  const auto members = parts_.stack.MembersFor(kind);
  const auto ask = [&](const auto* member, ConditionalDistribution::Visitor of_member) {
    member->Seeing(run, [&](const InputBlock& seen) { member->model.ForEachRow(seen, of_member); });
  };
  if (members.size() == 1) return ask(members.front(), visit);
  // A mass can be spread over its cell of a lattice, but a cell cannot become a mass.
  const TargetShape& shape = std::ranges::min(members, {}, [](const auto* member) {
                               return member->model.shape.masses.size();
                             })->model.shape;
  std::vector<DistributionMixture> mixtures(run.rows(), DistributionMixture(shape));
  for (const auto* member : members)
    ask(member,
        [&](size_t i, const Distribution& each) { mixtures[i].Add(each, member->weight(kind)); });
  for (size_t i = 0; i < run.rows(); ++i)
    std::move(mixtures[i]).Visit([&](const Distribution& mixed) { visit(i, mixed); });
}

void DensityModel::ForEachRow(const InputBlock& block,
                              ConditionalDistribution::Visitor visit) const {
  if (!parts_.recalibration) return ForEachAsFitted(block, visit);
  ForEachAsFitted(block, [&](size_t i, const Distribution& each) {
    parts_.recalibration->Apply(each, ExposureOf(block.row_context(i)),
                                [&](const Distribution& corrected) { visit(i, corrected); });
  });
}

void DensityModel::ForEachAsFitted(const InputBlock& block,
                                   ConditionalDistribution::Visitor visit) const {
  const auto with_repeats = [&](size_t row, const Distribution& each) {
    if (block.repeats.empty() || block.repeats[row].targets.empty()) return visit(row, each);
    DistributionMixture mixture(each.shape());
    mixture.Add(each, block.repeats[row].share_of_model);
    for (const auto& [y, share] : block.repeats[row].targets) mixture.Add(y, share);
    std::move(mixture).Visit([&](const Distribution& mixed) { visit(row, mixed); });
  };
  ForEachRun(block, [&](size_t first, const InputBlock& run) {
    ForEachMixture(run, [&](size_t i, const Distribution& each) { with_repeats(first + i, each); });
  });
}

void DensityModel::ForEachUnivariate(const InputBlock& block, Visitor visit) const {
  ForEachRow(block, [&](size_t i, const Distribution& each) { visit(i, NumberUnivariate(each)); });
}

// A structural model knows what rows share, also where other members give their distributions. If
// those are narrower, what is shared makes up more of them.
std::vector<Loading> DensityModel::LoadingsOf(const InputBlock& row, double group) const {
  const RowContextReader& reader = inputs().row_contexts();
  const RowContext& context = row.row_context(0);
  std::vector<Loading> loadings;
  const Stack<ConditionalDistribution>::Member* source = nullptr;
  for (const auto& member : parts_.stack.members) {
    if (!(reader.timed() || reader.groups) ||
        (source != nullptr && member.weight(context.kind) <= source->weight(context.kind)))
      continue;
    const ConditionalDistribution& model = member.model;
    FloatMatrix x = member.Seeing(row, std::mem_fn(&InputBlock::Means));
    if (model.rate) {
      x.conservativeResize(1, x.cols() + 1);
      x(0, x.cols() - 1) = model.rate->FeatureOf(context);
    }
    std::vector<Loading> own = model.estimator->LoadingsAt(x, context, group, model.shape);
    if (own.empty()) continue;
    loadings = std::move(own);
    source = &member;
  }
  if (source == nullptr) return Predictive::LoadingsOf(row, group);
  if (source->weight(context.kind) == 1) return loadings;

  double ratio = 1;
  source->Seeing(row, [&](const InputBlock& seen) {
    source->model.ForEachRow(seen,
                             [&](size_t /*row*/, const Distribution& each) { ratio = SdOf(each); });
  });
  ForEachMixture(row, [&](size_t /*row*/, const Distribution& each) { ratio /= SdOf(each); });
  double shared = 0;
  for (const Loading& loading : loadings) shared += Square(loading.weight);
  for (Loading& loading : loadings) loading.weight *= std::fmin(ratio, 1 / std::sqrt(shared));
  return loadings;
}

absl::StatusOr<std::vector<double>> DensityModel::Targets(const Table& rows,
                                                          uint64_t first_row) const {
  GPSERVE_ASSIGN_OR_RETURN(const Column* target, rows.Find(parts_.target));
  GPSERVE_ASSIGN_OR_RETURN(const Numbers targets, Numbers::Of(*target, first_row));
  return targets.values();
}

absl::Status DensityModel::ForEachObserved(
    const Table& rows, size_t first_row,
    absl::FunctionRef<void(const Distribution&, double, bool)> visit) const {
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> targets, Targets(rows, first_row));
  std::vector<RowContext> outcomes(rows.rows());
  GPSERVE_RETURN_IF_ERROR(
      inputs().row_contexts().ReadCensoring(rows, targets, first_row, outcomes));
  const auto score = [&](const InputBlock& block) {
    ForEachRow(block, [&](size_t i, const Distribution& each) {
      visit(each, targets[block.first + i], outcomes[block.first + i].censored);
    });
  };
  return inputs().ForEachBlock(rows, rows.rows(), first_row, score).status();
}

absl::StatusOr<std::vector<double>> DensityModel::LogScores(const Table& rows,
                                                            uint64_t first_row) const {
  std::vector<double> scores;
  const auto add = [&](const Distribution& each, double y, bool censored) {
    scores.push_back(std::isnan(y) ? y : each.LogScore(y, censored));
  };
  GPSERVE_RETURN_IF_ERROR(Guarded([&] { return ForEachObserved(rows, first_row, add); }));
  return scores;
}

absl::Status DensityModel::Score(const Table& rows, uint64_t first_row,
                                 std::vector<RowScore>& scores) const {
  auto next = scores.begin();
  return ForEachObserved(rows, first_row, [&](const Distribution& each, double y, bool censored) {
    RowScore& score = *next++;
    if (std::isnan(y)) return;
    score.log_loss = -each.LogScore(y, censored);
    score.covered = DensityTally::Covered(each, y, censored, 0.9);
    if (!censored) score.crps = DensityTally::Crps(DensityTally::QuantilesOf(each), y);
  });
}

absl::StatusOr<Calibrated> DensityModel::Recalibrate(const Table& rows,
                                                     const std::vector<RowScore>& unscored) const {
  if (!inputs().monotone().empty())
    return absl::FailedPreconditionError(
        "calibrating a number could turn a monotone effect; update the model, or fit it again");
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> targets, Targets(rows, 0));
  std::vector<RowContext> outcomes(rows.rows());
  GPSERVE_RETURN_IF_ERROR(inputs().row_contexts().ReadCensoring(rows, targets, 0, outcomes));
  std::vector<Outcome> seen;
  const auto add = [&](const InputBlock& block) {
    ForEachAsFitted(block, [&](size_t i, const Distribution& each) {
      seen.emplace_back(each, ExposureOf(block.row_context(i)), unscored[block.first + i],
                        outcomes[block.first + i].censored);
    });
  };
  GPSERVE_RETURN_IF_ERROR(inputs().ForEachBlock(rows, rows.rows(), 0, add).status());
  const size_t masses = parts_.stack.baseline().shape.masses.size();
  return FitRecalibration(seen, parts_.recalibration.value_or(Recalibration{
                                    .shares = {.offsets = std::vector<double>(masses + 1)}}));
}

Matrix DensityModel::Answers(const InputBlock& block, std::optional<double> level) const {
  Matrix answers(block.rows(), level ? 1 : 2);
  ForEachRow(block, [&](size_t i, const Distribution& each) {
    auto row = answers.row(static_cast<Index>(i));
    if (level) {
      row << each.Quantile(*level);
    } else {
      const auto [mean, variance] = each.StandardisedMoments();
      row << each.shape().Restore(mean), each.shape().scale * std::sqrt(variance);
    }
  });
  return answers;
}

Matrix DensityModel::Bands(const InputBlock& block, double mass) const {
  Matrix ends(block.rows(), 2);
  ForEachRow(block, [&](size_t i, const Distribution& each) {
    ends.row(static_cast<Index>(i)) << each.Quantile((1 - mass) / 2), each.Quantile((1 + mass) / 2);
  });
  return ends;
}

absl::StatusOr<ClassAnswer> DensityModel::PredictProba(const Table& /*rows*/,
                                                       const ClassQuery& /*query*/) const {
  return absl::FailedPreconditionError(
      "this model predicts a number; call ConditionalDensity (gpserve density), or fit it again "
      "with the task classify");
}

const ConditionalDistribution& DensityModel::Surrogate() const {
  if (const ConditionalDistribution* own = GpRegression()) return *own;
  if (parts_.surrogate) return *parts_.surrogate;
  if (fit_surrogate_ != nullptr)
    std::call_once(surrogate_fitted_, [this] { late_surrogate_ = fit_surrogate_(inputs()); });
  if (late_surrogate_) return *late_surrogate_;
  throw Failure(absl::FailedPreconditionError(
      "this model cannot suggest; fit it again with the task regress, and without any exposure or "
      "censoring"));
}

absl::StatusOr<std::unique_ptr<Objective>> DensityModel::ObjectiveOf(
    Goal /*goal*/, const std::string& label) const {
  if (parts_.inputs.dimensions() == 0) return NoPredictors();
  if (!inputs().monotone().empty())
    return absl::FailedPreconditionError(
        "a model with monotone columns cannot suggest; fit it again without them");
  if (!label.empty())
    return absl::InvalidArgumentError("label is only for a classifier; leave it out");
  const ConditionalDistribution& conditional = Surrogate();
  TargetShape units = conditional.shape;
  if (const std::optional<Recalibration>& own = parts_.recalibration) {
    units = units.Scaled(own->slope);
    units.centre += own->shift;
  }
  units.bounds = parts_.stack.baseline().shape.bounds;
  units.lattice = parts_.stack.baseline().shape.lattice;
  return Objective::Of(*conditional.estimator->latent_function(), std::move(units));
}

absl::StatusOr<std::unique_ptr<Evaluator>> DensityModel::EvaluateAll(
    const EvaluationQuery& query) const {
  if (query.IsAboutClasses())
    return absl::InvalidArgumentError(
        "a threshold, a positive class and costs are only for a classifier; leave them out");
  GPSERVE_RETURN_IF_ERROR(CheckLimit("quantiles", query.quantiles.size(), limits::kQuantiles));
  if (!std::ranges::all_of(query.quantiles, [](double level) { return level > 0 && level < 1; }))
    return absl::InvalidArgumentError("each quantile's level must lie strictly between 0 and 1");
  return std::make_unique<DensityEvaluator>(
      *this,
      DensityTally(query.quantiles.empty() ? std::vector{0.05, 0.5, 0.95} : query.quantiles));
}

}  // namespace gpserve
