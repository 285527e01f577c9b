#include "core/fit/fit.h"

#include <cmath>
#include <utility>

#include "core/api/failure.h"
#include "core/data/errors.h"
#include "core/math/linear_algebra.h"
#include "core/models/classifier/classifier.h"
#include "core/models/density/density_model.h"
#include "core/predict/input_space.h"
#include "core/train/failures.h"
#include "core/train/preparation.h"
#include "core/train/validation.h"

namespace gpserve {
namespace {

// Takes the features that were chosen, and says whether the model gives way to the baseline.
template <typename Fitted>
bool Judge(const Choice<Fitted>& choice, FitContext context, Prepared& prepared) {
  prepared.KeepOnly(choice.features, "held-out rows are predicted better without it");
  FitSummary& summary = prepared.summary;
  const Vector& scores = choice.fitted.report.held_out;
  const Vector& baseline = choice.fitted.baseline_scores;
  Gain gain(prepared.set, scores, baseline);
  gain.mean -= context.recipe.validation.optimism / gain.observations;
  summary.baseline_loss =
      -prepared.set.Mean(baseline.head(std::min(scores.size(), baseline.size())));
  const std::optional<double> least = context.recipe.validation.least_gain;
  // Unless they are fitted anew in folds, the prior's mean and amplitude have seen the held-out
  // rows.
  const double shared_parameters = context.recipe.validation.refit ? 0 : 2;
  const bool gives_way = least && !gain.Exceeds(*least, shared_parameters);
  summary.held_out_loss = summary.baseline_loss - (gives_way ? 0 : gain.mean);
  if ((prepared.classes() > 0 || prepared.set.dimensions() > 0) &&
      (gives_way || !gain.Exceeds(2, shared_parameters) || gain.mean < 1e-3)) {
    summary.warnings.push_back(
        std::string("on held-out rows the model is no better than a baseline that ignores the "
                    "predictors, beyond what chance would give") +
        (gives_way ? ", so it gives the baseline's answers" : ""));
  }
  return gives_way;
}

// Writes what the report says into the summary, and returns the model's view of its inputs.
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
  for (Index j = 0; j < set.dimensions(); ++j) prepared.SummaryOfFeature(j).relevance += shares[j];
  if (context.job.was_cut_short()) {
    summary.warnings.emplace_back("the time budget cut the fit short; more time may score better");
  }
  InputSpace inputs(std::move(prepared.encoder), FindLandmarks(set, shares, context));
  summary.options.anchors = static_cast<size_t>(report.anchors);
  return inputs;
}

std::shared_ptr<const Model> FitClasses(Prepared& prepared, FitContext context) {
  const auto fit = [&](const TrainingSet& set) {
    return FitClassifier(set, prepared.classes(), context.options(), context);
  };
  auto choice = FitValidated(prepared.set, prepared.classes(), fit, context);
  Classifier& classifier = choice.fitted.classifier;
  if (Judge(choice, context, prepared)) classifier.GiveWayToBaseline();
  const Categories& labels = *prepared.target.labels;
  for (Index c = 0; const std::string& label : labels.labels()) {
    prepared.summary.classes.push_back({label, classifier.frequencies()[c++]});
  }
  return ClassifierModelOf(Conclude(choice.fitted.report, context, prepared),
                           prepared.summary.target, labels, std::move(classifier));
}

Choice<FittedDensity> ChooseDensity(Prepared& prepared, FitContext context) {
  const TargetShape shape = ShapeOf(prepared.set, context.options());
  // Counts of a smooth target are not of independent observations, so folds must not part them.
  if (!context.options().count.empty() && shape.lattice.step == 0) prepared.set.counts.setOnes();
  return FitValidated(
      prepared.set, 0, [&](const TrainingSet& set) { return FitDensity(set, shape, context); },
      context);
}

Choice<FittedDensity> ChooseRegression(Prepared& prepared, FitContext context) {
  const auto fit = [&](const TrainingSet& train, const TrainingSet& test) {
    const FittedDensity fitted = FitDensity(train, ShapeOf(train, context.options()), context);
    return std::pair(fitted.report.held_out, fitted.Scores(test));
  };
  Choice<FittedDensity> choice = ChooseDensity(prepared, context);
  if (!context.job.CanAfford(0) || !LeaveOutAccidents(choice.fitted.report.held_out, fit, prepared))
    return choice;
  return ChooseDensity(prepared, context);
}

std::shared_ptr<const Model> FitNumbers(Prepared& prepared, FitContext context) {
  // With a fixed length scale, a misfit may well be the kernel's.
  const bool robust =
      context.options().task == Task::kRegress && context.options().length_scale == 0;
  auto choice = (robust ? ChooseRegression : ChooseDensity)(prepared, context);
  FittedDensity& fitted = choice.fitted;
  const TargetShape& shape = fitted.shape;
  if (Judge(choice, context, prepared)) fitted.GiveWayToBaseline();
  prepared.summary.rounding_step = shape.lattice.step;
  for (Index k = 0; const double value : shape.masses) {
    prepared.summary.masses.push_back({value, fitted.shares->frequencies()[k++]});
  }
  return std::make_shared<DensityModel>(
      DensityModel::Parts{Conclude(fitted.report, context, prepared), prepared.summary.target,
                          shape, std::move(fitted.shares), fitted.estimator, fitted.baseline});
}

}  // namespace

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
    std::shared_ptr<const Model> model =
        prepared.target.labels ? FitClasses(prepared, context) : FitNumbers(prepared, context);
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
