#include "core/fit/fit.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/api/failure.h"
#include "core/data/errors.h"
#include "core/math/linear_algebra.h"
#include "core/models/classifier/classifier.h"
#include "core/models/density/density_model.h"
#include "core/predict/input_space.h"
#include "core/train/preparation.h"

namespace gpserve {
namespace {

// Whether the held-out gain over the baseline is more than chance would give.
bool BeatsBaseline(const TrainingSet& set, const Vector& gains) {
  const double mean = set.Mean(gains);
  const double variance = set.Mean((gains.array() - mean).square());
  return mean > std::max(2 * std::sqrt(variance / set.weights.head(gains.size()).sum()), 1e-3);
}

// Writes what the report says into the summary, and returns the model's view of its inputs.
InputSpace Conclude(const Report& report, const Vector& baseline_scores, FitContext context,
                    Prepared& prepared) {
  const TrainingSet& set = prepared.set;
  FitSummary& summary = prepared.summary;
  summary.log_evidence = report.log_evidence;
  summary.held_out_loss = -set.Mean(report.held_out);
  summary.baseline_loss = -set.Mean(baseline_scores);
  summary.hyperparameters = report.hyperparameters;
  summary.recipe = report.recipe;
  summary.mcmc = report.mcmc;
  summary.kept_share = report.kept_share;
  summary.warnings.insert(summary.warnings.end(), report.warnings.begin(), report.warnings.end());

  const Vector shares = report.relevance / report.relevance.sum();
  std::vector<ColumnSummary*> used;
  for (ColumnSummary& column : summary.columns) {
    if (column.kind != ColumnKind::kIgnored) used.push_back(&column);
  }
  for (Index j = 0; const size_t column : set.column_of_feature)
    used[column]->relevance += shares[j++];

  const bool classify = summary.options.task == Task::kClassify;
  if ((classify || !used.empty()) && !BeatsBaseline(set, report.held_out - baseline_scores)) {
    summary.warnings.emplace_back(
        "on held-out rows the model is no better than a baseline that ignores the predictors, "
        "beyond what chance would give");
  }
  if (report.mcmc && !report.mcmc->converged) {
    summary.warnings.push_back(absl::StrFormat(
        "MCMC has not converged: R-hat is %.3f, and should be under 1.05", report.mcmc->r_hat));
  }
  if (context.job.was_cut_short()) {
    summary.warnings.emplace_back("the time budget cut the fit short; more time may score better");
  }
  InputSpace inputs(std::move(prepared.encoder), FindLandmarks(set, shares, context));
  summary.options.anchors = static_cast<size_t>(report.anchors);
  return inputs;
}

std::shared_ptr<const Model> FitClasses(Prepared& prepared, FitContext context) {
  const Categories& labels = *prepared.target.labels;
  const Eigen::VectorXi codes = Eigen::VectorXi::NullaryExpr(prepared.set.rows(), [&](Index i) {
    return static_cast<int>(prepared.target.values[prepared.rows.index[static_cast<size_t>(i)]]);
  });
  auto [classifier, report] =
      FitClassifier(prepared.set, codes, static_cast<Index>(labels.size()), context);
  const Vector& frequencies = classifier.frequencies();
  for (Index c = 0; const std::string& label : labels.labels()) {
    prepared.summary.classes.push_back({label, frequencies[c++]});
  }
  const Vector baseline = frequencies(codes.head(report.held_out.size())).array().log();
  InputSpace inputs = Conclude(report, baseline, context, prepared);
  return ClassifierModelOf(std::move(inputs), prepared.summary.target, labels,
                           std::move(classifier));
}

std::shared_ptr<const Model> FitNumbers(Prepared& prepared, FitContext context) {
  FittedDensity fitted =
      FitDensity(prepared.set, prepared.rows.Gather(prepared.target.values), context);
  prepared.summary.rounding_step = fitted.shape.lattice.step;
  for (Index k = 0; const double value : fitted.shape.masses) {
    prepared.summary.masses.push_back({value, fitted.shares->frequencies()[k++]});
  }
  return std::make_shared<DensityModel>(DensityModel::Parts{
      Conclude(fitted.report, fitted.baseline_scores, context, prepared), prepared.summary.target,
      std::move(fitted.shape), std::move(fitted.shares), fitted.estimator, fitted.baseline});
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
    const Index classes = prepared.target.labels ? std::ssize(prepared.target.labels->labels()) : 0;
    const Recipe recipe =
        ChooseRecipe(TableShape::Of(prepared.set, classes), prepared.summary.options);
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
