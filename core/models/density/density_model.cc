#include "core/models/density/density_model.h"

#include <utility>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/models/regression/regression.h"
#include "core/predict/objective.h"
#include "core/predict/tally.h"
#include "core/recipe/method.h"

namespace gpserve {
namespace {

class DensityEvaluator final : public TallyingEvaluator<DensityTally> {
 public:
  explicit DensityEvaluator(const DensityModel& model)
      : TallyingEvaluator(model.inputs().row_contexts(), {}, {}), model_(model) {
    if (model.parts().inputs.row_contexts().censored.empty()) return;
    model_tally_.RankDurations();
    baseline_tally_.RankDurations();
  }

 private:
  absl::Status Score(const Table& rows, size_t first_row) override {
    const DensityModel::Parts& parts = model_.parts();

    const ConditionalDistribution& conditional = parts.conditional;
    const Densities plain =
        parts.baseline->Predict(InputBlock::Of(FloatMatrix(1, 0)), conditional.shape);
    const Vector log_shares =
        conditional.shares ? Vector(conditional.shares->frequencies().array().log()) : Vector();
    const Distribution baseline(conditional.shape, *plain.front(), SpanOf(log_shares));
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

// An estimator without features, whose one density is worked out once.
class Remembered final : public DensityEstimator {
 public:
  explicit Remembered(const ConditionalDistribution& conditional)
      : estimator_(conditional.estimator),
        density_(
            estimator_->Predict(InputBlock::Of(FloatMatrix(1, 0)), conditional.shape).front()) {}

  Densities Predict(const InputBlock& block, const TargetShape& /*shape*/) const override {
    return {block.rows(), density_};
  }
  Densities Draw(Features row, const RowContext& row_context, Index count,
                 const TargetShape& shape) const override {
    return estimator_->Draw(row, row_context, count, shape);
  }
  Record Save() const override { return estimator_->Save(); }

 private:
  std::shared_ptr<const DensityEstimator> estimator_;
  std::shared_ptr<const Continuous> density_;
};

DensityModel::Parts ReadParts(RecordReader saved) {
  InputSpace inputs(saved.Child("inputs"));
  const Index dimensions = inputs.dimensions();
  const auto baseline = LoadEstimator(saved.Child("baseline"), 0);
  DensityModel::Parts parts{std::move(inputs), saved.Text("target"),
                            ConditionalDistribution::Load(saved, dimensions, baseline), baseline};
  RecordReader::Require(!parts.conditional.rate, "rate");
  if (saved.Has("structural")) {
    parts.structural =
        ConditionalDistribution::Load(saved.Child("structural"), dimensions, baseline);
    parts.scope = Scope::Load(saved.Child("scope"));
  }
  return parts;
}

}  // namespace

DensityModel::DensityModel(RecordReader saved) : DensityModel(ReadParts(saved)) {}

ConditionalDistribution DensityModel::Ready() const {
  ConditionalDistribution conditional = parts_.conditional;
  if (parts_.inputs.dimensions() == 0)
    conditional.estimator = std::make_shared<Remembered>(conditional);
  return conditional;
}

Record DensityModel::Save() const {
  Record record = parts_.conditional.Save();
  Put(record, "inputs", parts_.inputs, "target", parts_.target, "baseline", parts_.baseline);
  if (parts_.structural) Put(record, "structural", parts_.structural, "scope", parts_.scope);
  return record;
}

void DensityModel::ForEachRow(const InputBlock& block,
                              ConditionalDistribution::Visitor visit) const {
  ForEachRun(
      block, [&](const RowContext& row_context) { return IsStructural(row_context); },
      [&](size_t first, const InputBlock& run) {
        const ConditionalDistribution& conditional =
            IsStructural(run.row_context(0)) ? *parts_.structural : ready_;
        conditional.ForEachRow(run,
                               [&](size_t i, const Distribution& each) { visit(first + i, each); });
      });
}

absl::Status DensityModel::ForEachObserved(
    const Table& rows, size_t first_row,
    absl::FunctionRef<void(const Distribution&, double, bool)> visit) const {
  GPSERVE_ASSIGN_OR_RETURN(const Column* target, rows.Find(parts_.target));
  GPSERVE_ASSIGN_OR_RETURN(const Numbers targets, Numbers::Of(*target, first_row));
  std::vector<RowContext> outcomes(rows.rows());
  GPSERVE_RETURN_IF_ERROR(
      inputs().row_contexts().ReadCensoring(rows, targets.values(), first_row, outcomes));
  const auto score = [&](const InputBlock& block) {
    ForEachRow(block, [&](size_t i, const Distribution& each) {
      visit(each, targets.values()[block.first + i], outcomes[block.first + i].censored);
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
  if (parts_.conditional.estimator->latent_function() != nullptr) return parts_.conditional;
  std::call_once(surrogate_fitted_, [this] {
    const std::optional<TrainingSample>& training_sample = inputs().training_sample();
    const RowContextReader& row_contexts = inputs().row_contexts();
    if (!training_sample || !row_contexts.exposure.empty() || !row_contexts.censored.empty() ||
        training_sample->targets.minCoeff() == training_sample->targets.maxCoeff())
      return;
    const TrainingSet set{inputs().sample(),
                          training_sample->counts,
                          inputs().encoder().column_of_feature(),
                          training_sample->targets,
                          Vector::Ones(training_sample->targets.size()),
                          Vector::Zero(inputs().dimensions())};
    const Recipe recipe = ChooseRecipe(
        TableShape::Of(set), *ChooseMethod({.task = Task::kRegress}, TableShape::Of(set)));
    const NumericTarget target(PlainShape(set.WeightedTargets(), {-INFINITY, INFINITY}),
                               set.WeightedTargets());
    const Supervisor::Loan loan =
        Supervisor::Borrow(40.0 * static_cast<double>(set.rows() * set.rows()));
    Job job;
    Random random(0);
    surrogate_ = {target.shape, std::nullopt,
                  FitRegression(set, target, {recipe, job, random}).estimator};
  });
  if (surrogate_) return *surrogate_;
  throw Failure(absl::FailedPreconditionError(
      "this model cannot suggest; fit it again with the task regress, and without any exposure or "
      "censoring"));
}

absl::StatusOr<SuggestAnswer> DensityModel::Suggest(const Table& candidates,
                                                    const SuggestQuery& query) const {
  if (parts_.inputs.dimensions() == 0) return NoPredictors();
  if (!query.label.empty())
    return absl::InvalidArgumentError("label is only for a classifier; leave it out");
  return Guarded([&] {
    const ConditionalDistribution& conditional = Surrogate();
    return SuggestFrom(*Objective::Of(*conditional.estimator->latent_function(), conditional.shape),
                       parts_.inputs, candidates, query);
  });
}

absl::StatusOr<std::unique_ptr<Evaluator>> DensityModel::EvaluateAll(
    const EvaluationQuery& query) const {
  if (query.threshold || !query.positive.empty())
    return absl::InvalidArgumentError(
        "a threshold and a positive class are only for a classifier; leave them out");
  return std::make_unique<DensityEvaluator>(*this);
}

}  // namespace gpserve
