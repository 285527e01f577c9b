#include "core/fit/fit.h"

#include <cmath>
#include <utility>

#include "core/api/failure.h"
#include "core/data/errors.h"
#include "core/fit/tasks.h"
#include "core/insight/relevance.h"
#include "core/math/linear_algebra.h"
#include "core/models/classifier/classifier.h"
#include "core/models/density/density_model.h"

namespace gpserve {

InputSpace Conclude(const Report& report, FitContext context, Prepared& prepared) {
  const TrainingSet& set = prepared.set;
  FitSummary& summary = prepared.summary;
  summary.log_evidence = report.log_evidence;
  summary.hyperparameters = report.hyperparameters;
  summary.recipe = report.recipe;
  summary.mcmc = report.mcmc;
  summary.kept_share = report.kept_share;
  summary.warnings.insert(summary.warnings.end(), report.warnings.begin(), report.warnings.end());

  const Vector shares = report.relevance / report.relevance.sum();
  for (Index j = 0; j < set.dimensions(); ++j)
    prepared.SummaryOf(prepared.NameOfFeature(j)).relevance += shares[j];
  if (context.job.was_cut_short()) {
    summary.warnings.emplace_back("the time budget cut the fit short; more time may score better");
  }
  std::erase_if(prepared.profiles, [&](const ColumnProfile& profile) {
    return prepared.SummaryOf(profile.name()).kind == ColumnKind::kIgnored;
  });
  Landmarks landmarks = FindLandmarks(set, shares, context);
  Witnesses witnesses = Witnesses::Of(set, landmarks.sample.rows(), std::move(prepared.profiles));
  InputSpace inputs(std::move(prepared.encoder), std::move(landmarks),
                    std::move(prepared.occasions), std::move(witnesses));
  summary.options.anchors = static_cast<size_t>(report.anchors);
  return inputs;
}

absl::StatusOr<Fitted> Fit(const Table& table, std::string_view target, const FitOptions& options,
                           const FitResources& resources) {
  PrepareBlas();
  return Guarded([&]() -> absl::StatusOr<Fitted> {
    Job job(resources.threads, options.time_budget_seconds, resources.progress);
    GPSERVE_ASSIGN_OR_RETURN(Prepared prepared,
                             Prepare(table, target, options, resources.memory_bytes, job));
    Random random(options.seed, /*stream=*/1);
    const Recipe recipe =
        ChooseRecipe(TableShape::Of(prepared.set, prepared.classes()), prepared.summary.options);
    const FitContext context{recipe, job, random};
    std::shared_ptr<const Predictive> model =
        prepared.target.labels ? FitClasses(prepared, context) : FitNumbers(prepared, context);
    MeasureRelevance(*model, prepared.set, job, prepared.summary);
    prepared.summary.fit_seconds = job.Seconds();
    return Fitted{std::move(model), std::move(prepared.summary)};
  });
}

absl::StatusOr<std::shared_ptr<const Model>> LoadModel(const Record& record) {
  PrepareBlas();
  auto model = Guarded([&]() -> absl::StatusOr<std::shared_ptr<const Model>> {
    const RecordReader saved(record);
    if (saved.Has("classifier")) return LoadClassifierModel(saved);
    return std::make_shared<DensityModel>(saved);
  });
  // Values that are each valid can still make no density together.
  if (absl::IsInternal(model.status())) return absl::DataLossError(model.status().message());
  return model;
}

}  // namespace gpserve
