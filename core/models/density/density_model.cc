#include "core/models/density/density_model.h"

#include <utility>

#include "core/data/errors.h"
#include "core/models/density/experts.h"
#include "core/models/latent_gp/latent_gp.h"
#include "core/models/regression/regression.h"
#include "core/predict/objective.h"
#include "core/predict/tally.h"

namespace gpserve {
namespace {

class DensityEvaluator final : public TallyingEvaluator<DensityTally> {
 public:
  explicit DensityEvaluator(const DensityModel& model) : model_(model) {}

 private:
  absl::Status Score(const Table& rows, size_t first_row) override {
    const DensityModel::Parts& parts = model_.parts();
    GPSERVE_ASSIGN_OR_RETURN(const Column* target, rows.Find(parts.target));
    GPSERVE_ASSIGN_OR_RETURN(const Numbers targets, Numbers::Of(*target, first_row));

    const Densities plain = parts.baseline->Predict(InputBlock::Of(FloatMatrix(1, 0)), parts.shape);
    const Vector log_shares =
        parts.shares ? Vector(parts.shares->frequencies().array().log()) : Vector();
    const Distribution baseline(parts.shape, *plain.front(), SpanOf(log_shares));
    const auto baseline_quantiles = DensityTally::QuantilesOf(baseline);

    const auto score = [&](const InputBlock& block) {
      model_.ForEachRow(block, [&](size_t i, const Distribution& distribution) {
        const double y = targets.values()[block.first + i];
        if (!Count(y)) return;
        model_tally_.Add(distribution, DensityTally::QuantilesOf(distribution), y);
        baseline_tally_.Add(baseline, baseline_quantiles, y);
      });
    };
    return parts.inputs.ForEachBlock(rows, rows.rows(), first_row, score).status();
  }

  const DensityModel& model_;
};

class Unconditional final : public DensityEstimator {
 public:
  static constexpr const char* kName = "baseline";

  explicit Unconditional(std::shared_ptr<const DensityEstimator> baseline)
      : baseline_(std::move(baseline)) {}

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override {
    Densities densities = baseline_->Predict(InputBlock::Of(FloatMatrix(1, 0)), shape);
    densities.resize(block.rows(), densities.front());
    return densities;
  }
  Densities Draw(Features /*row*/, Index count, const TargetShape& shape) const override {
    return baseline_->Draw(FloatMatrix(1, 0), count, shape);
  }
  // The model stores its baseline anyway.
  Record Save() const override { return RecordOf("law", std::string(kName)); }

 private:
  std::shared_ptr<const DensityEstimator> baseline_;
};

std::shared_ptr<const DensityEstimator> LoadEstimator(RecordReader saved, Index dimensions) {
  const std::string& name = saved.Text("law");
  if (name == Regression::kName) return std::make_shared<Regression>(saved, dimensions);
  if (name == LatentGp::kName) return std::make_shared<LatentGp>(saved, dimensions);
  return Experts::Load(saved, dimensions);
}

DensityModel::Parts ReadParts(RecordReader saved) {
  DensityModel::Parts parts{InputSpace(saved.Child("inputs")),
                            saved.Text("target"),
                            TargetShape::Load(saved.Child("shape")),
                            std::nullopt,
                            nullptr,
                            LoadEstimator(saved.Child("baseline"), 0)};
  const RecordReader estimator = saved.Child("law");
  parts.estimator = estimator.Text("law") == Unconditional::kName
                        ? IgnoringFeatures(parts.baseline)
                        : LoadEstimator(estimator, parts.inputs.dimensions());
  if (!parts.shape.masses.empty()) {
    RecordReader::Require(parts.estimator->latent_function() == nullptr, "masses");
    parts.shares.emplace(saved.Child("shares"), parts.inputs.dimensions());
    RecordReader::Require(parts.shares->classes() == std::ssize(parts.shape.masses) + 1, "shares");
  }
  return parts;
}

}  // namespace

std::shared_ptr<const DensityEstimator> IgnoringFeatures(
    std::shared_ptr<const DensityEstimator> baseline) {
  return std::make_shared<Unconditional>(std::move(baseline));
}

DensityModel::DensityModel(Parts parts) : parts_(std::move(parts)) {
  if (parts_.inputs.dimensions() == 0) {
    plain_ = parts_.estimator->Predict(InputBlock::Of(FloatMatrix(1, 0)), parts_.shape).front();
  }
}

DensityModel::DensityModel(RecordReader saved) : DensityModel(ReadParts(saved)) {}

Record DensityModel::Save() const {
  return RecordOf("inputs", parts_.inputs, "target", parts_.target, "shape", parts_.shape, "shares",
                  parts_.shares, "baseline", parts_.baseline, "law", parts_.estimator);
}

void DensityModel::ForEachRow(const InputBlock& block,
                              absl::FunctionRef<void(size_t, const Distribution&)> visit) const {
  const Densities rest = plain_ ? Densities() : parts_.estimator->Predict(block, parts_.shape);
  const Matrix log_shares = parts_.shares ? parts_.shares->LogProbabilities(block) : Matrix();
  const auto classes = static_cast<size_t>(log_shares.cols());
  for (size_t i = 0; i < block.rows(); ++i) {
    visit(i, Distribution(parts_.shape, plain_ ? *plain_ : *rest[i],
                          SpanOf(log_shares).subspan(i * classes, classes)));
  }
}

absl::StatusOr<ClassAnswer> DensityModel::PredictProba(const Table& /*rows*/,
                                                       const ClassQuery& /*query*/) const {
  return absl::FailedPreconditionError(
      "this model predicts a number; call ConditionalDensity (gpserve density), or fit it again "
      "with the task classify");
}

absl::StatusOr<SuggestAnswer> DensityModel::Suggest(const Table& candidates,
                                                    const SuggestQuery& query) const {
  const LatentFunction* function = parts_.estimator->latent_function();
  if (function == nullptr) {
    return absl::FailedPreconditionError(
        "Suggest needs a classifier or a regression; fit the model with the task regress");
  }
  if (parts_.inputs.dimensions() == 0) return NoPredictors();
  if (!query.label.empty()) {
    return absl::InvalidArgumentError("label is only for a classifier; leave it out");
  }
  return SuggestFrom(*Objective::Of(*function, parts_.shape), parts_.inputs, candidates, query);
}

std::unique_ptr<Evaluator> DensityModel::NewEvaluator() const {
  return std::make_unique<DensityEvaluator>(*this);
}

}  // namespace gpserve
