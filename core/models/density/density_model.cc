#include "core/models/density/density_model.h"

#include <cmath>
#include <utility>

#include "core/api/failure.h"
#include "core/data/errors.h"
#include "core/models/density/density_answers.h"
#include "core/models/regression/regression.h"
#include "core/predict/evaluators.h"
#include "core/predict/function_draws.h"
#include "core/predict/query_checks.h"
#include "core/predict/suggest.h"

namespace gpserve {
namespace {

DensityModel::Parts ReadParts(RecordReader saved) {
  DensityModel::Parts parts{InputSpace(saved.Child("inputs")),
                            saved.Text("target"),
                            TargetShape::Load(saved.Child("shape")),
                            std::nullopt,
                            nullptr,
                            DensityEstimator::Load(saved.Child("baseline"), 0)};
  parts.estimator = DensityEstimator::Load(saved.Child("law"), parts.inputs.dimensions());
  if (!parts.shape.masses.empty()) {
    RecordReader::Require(dynamic_cast<const Regression*>(parts.estimator.get()) == nullptr,
                          "masses");
    parts.shares.emplace(saved.Child("shares"), parts.inputs.dimensions());
    RecordReader::Require(parts.shares->classes() == std::ssize(parts.shape.masses) + 1, "shares");
  }
  return parts;
}

bool AsksForNothing(const DensityQuery& query) {
  return !query.moments && query.quantiles.empty() && query.y.empty() && query.grid.empty() &&
         query.grid_points == 0 && query.samples == 0 && !query.novelty && !query.latent &&
         query.function_draws == 0;
}

}  // namespace

DensityModel::DensityModel(Parts parts) : parts_(std::move(parts)) {
  if (parts_.inputs.dimensions() == 0) {
    plain_ = parts_.estimator->Predict(InputBlock::Of(FloatMatrix(1, 0)), parts_.shape).front();
  }
}

DensityModel::DensityModel(RecordReader saved) : DensityModel(ReadParts(saved)) {}

Record DensityModel::Save() const {
  Record record;
  AddChild(record, "inputs", parts_.inputs.Save());
  record.texts["target"] = {parts_.target};
  AddChild(record, "shape", parts_.shape.Save());
  if (parts_.shares) AddChild(record, "shares", parts_.shares->Save());
  AddChild(record, "law", parts_.estimator->Save());
  AddChild(record, "baseline", parts_.baseline->Save());
  return record;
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

absl::StatusOr<DensityAnswer> DensityModel::ConditionalDensity(const Table& rows,
                                                               const DensityQuery& query) const {
  return Guarded([&] {
    if (!AsksForNothing(query)) return Answer(rows, query);
    DensityQuery usual = query;
    usual.moments = usual.novelty = true;
    usual.quantiles = {0.05, 0.5, 0.95};
    return Answer(rows, usual);
  });
}

absl::StatusOr<DensityAnswer> DensityModel::Answer(const Table& rows,
                                                   const DensityQuery& query) const {
  const size_t count = RowsAskedAbout(rows, query.y.size());
  GPSERVE_RETURN_IF_ERROR(CheckQuery(query, count));
  const auto* regression = dynamic_cast<const Regression*>(parts_.estimator.get());
  if ((query.latent || query.function_draws > 0) && regression == nullptr) {
    return absl::FailedPreconditionError(
        "only a regression has a latent function; fit the model with the task regress");
  }

  DensityAnswers answers(*this, query, count);
  const auto add = [&](const InputBlock& block) {
    query.latent ? answers.AddWithLatent(block, *regression) : answers.Add(block);
  };
  GPSERVE_ASSIGN_OR_RETURN(UnseenCategories unseen,
                           parts_.inputs.ForEachBlock(rows, count, query.first_row, add));
  DensityAnswer answer = std::move(answers).Finish();
  answer.unseen_categories = std::move(unseen);
  if (query.function_draws > 0) {
    GPSERVE_ASSIGN_OR_RETURN(answer.function_draws,
                             DrawFunctions(parts_, *regression, rows, count, query));
  }
  return answer;
}

absl::StatusOr<ClassAnswer> DensityModel::PredictProba(const Table& /*rows*/,
                                                       const ClassQuery& /*query*/) const {
  return absl::FailedPreconditionError(
      "this model predicts a number; call ConditionalDensity (gpserve density), or fit it again "
      "with the task classify");
}

absl::StatusOr<SuggestAnswer> DensityModel::Suggest(const Table& candidates,
                                                    const SuggestQuery& query) const {
  return SuggestFrom(*this, candidates, query);
}

std::unique_ptr<Evaluator> DensityModel::NewEvaluator() const { return EvaluatorOf(*this); }

}  // namespace gpserve
