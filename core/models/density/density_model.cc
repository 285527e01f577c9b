#include "core/models/density/density_model.h"

#include <utility>

#include "core/data/errors.h"
#include "core/predict/objective.h"
#include "core/predict/tally.h"

namespace gpserve {
namespace {

class DensityEvaluator final : public TallyingEvaluator<DensityTally> {
 public:
  explicit DensityEvaluator(const DensityModel& model) : model_(model) {
    if (model.parts().inputs.occasions().censored.empty()) return;
    model_tally_.RankDurations();
    baseline_tally_.RankDurations();
  }

 private:
  absl::Status Score(const Table& rows, size_t first_row) override {
    const DensityModel::Parts& parts = model_.parts();
    GPSERVE_ASSIGN_OR_RETURN(const Column* target, rows.Find(parts.target));
    GPSERVE_ASSIGN_OR_RETURN(const Numbers targets, Numbers::Of(*target, first_row));
    std::vector<Occasion> outcomes(rows.rows());
    GPSERVE_RETURN_IF_ERROR(
        parts.inputs.occasions().ReadCensoring(rows, targets.values(), first_row, outcomes));

    const Law& law = parts.law;
    const Densities plain = parts.baseline->Predict(InputBlock::Of(FloatMatrix(1, 0)), law.shape);
    const Vector log_shares =
        law.shares ? Vector(law.shares->frequencies().array().log()) : Vector();
    const Distribution baseline(law.shape, *plain.front(), SpanOf(log_shares));
    const auto baseline_quantiles = DensityTally::QuantilesOf(baseline);

    const auto score = [&](const InputBlock& block) {
      model_.ForEachRow(block, [&](size_t i, const Distribution& distribution) {
        const double y = targets.values()[block.first + i];
        if (!Count(y)) return;
        const bool censored = outcomes[block.first + i].censored;
        model_tally_.Add(distribution, DensityTally::QuantilesOf(distribution), y, censored);
        baseline_tally_.Add(baseline, baseline_quantiles, y, censored);
      });
    };
    return parts.inputs.ForEachBlock(rows, rows.rows(), first_row, score).status();
  }

  const DensityModel& model_;
};

// An estimator without features, whose one density is worked out once.
class Remembered final : public DensityEstimator {
 public:
  explicit Remembered(const Law& law)
      : estimator_(law.estimator),
        density_(estimator_->Predict(InputBlock::Of(FloatMatrix(1, 0)), law.shape).front()) {}

  Densities Predict(const InputBlock& block, const TargetShape& /*shape*/) const override {
    return {block.rows(), density_};
  }
  Densities Draw(Features row, const Occasion& occasion, Index count,
                 const TargetShape& shape) const override {
    return estimator_->Draw(row, occasion, count, shape);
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
                            Law::Load(saved, dimensions, baseline), baseline};
  RecordReader::Require(!parts.law.rate, "rate");
  if (saved.Has("structural")) {
    parts.structural = Law::Load(saved.Child("structural"), dimensions, baseline);
    parts.scope = Scope::Load(saved.Child("scope"));
  }
  return parts;
}

}  // namespace

DensityModel::DensityModel(RecordReader saved) : DensityModel(ReadParts(saved)) {}

Law DensityModel::Ready() const {
  Law law = parts_.law;
  if (parts_.inputs.dimensions() == 0) law.estimator = std::make_shared<Remembered>(law);
  return law;
}

Record DensityModel::Save() const {
  Record record = parts_.law.Save();
  Put(record, "inputs", parts_.inputs, "target", parts_.target, "baseline", parts_.baseline);
  if (parts_.structural) Put(record, "structural", parts_.structural, "scope", parts_.scope);
  return record;
}

void DensityModel::ForEachRow(const InputBlock& block, Law::Visitor visit) const {
  ForEachRun(
      block, [&](const Occasion& occasion) { return IsStructural(occasion); },
      [&](size_t first, const InputBlock& run) {
        const Law& law = IsStructural(run.occasion(0)) ? *parts_.structural : ready_;
        law.ForEachRow(run, [&](size_t i, const Distribution& each) { visit(first + i, each); });
      });
}

absl::StatusOr<ClassAnswer> DensityModel::PredictProba(const Table& /*rows*/,
                                                       const ClassQuery& /*query*/) const {
  return absl::FailedPreconditionError(
      "this model predicts a number; call ConditionalDensity (gpserve density), or fit it again "
      "with the task classify");
}

absl::StatusOr<SuggestAnswer> DensityModel::Suggest(const Table& candidates,
                                                    const SuggestQuery& query) const {
  const LatentFunction* function = parts_.law.estimator->latent_function();
  if (function == nullptr) {
    return absl::FailedPreconditionError(
        "Suggest needs a classifier or a regression; fit the model with the task regress");
  }
  if (parts_.inputs.dimensions() == 0) return NoPredictors();
  if (!query.label.empty()) {
    return absl::InvalidArgumentError("label is only for a classifier; leave it out");
  }
  return SuggestFrom(*Objective::Of(*function, parts_.law.shape), parts_.inputs, candidates, query);
}

std::unique_ptr<Evaluator> DensityModel::NewEvaluator() const {
  return std::make_unique<DensityEvaluator>(*this);
}

}  // namespace gpserve
