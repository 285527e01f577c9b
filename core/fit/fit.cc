#include "core/fit/fit.h"

#include <cmath>
#include <set>
#include <utility>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/fit/chain_fit.h"
#include "core/fit/history.h"
#include "core/fit/reading_model.h"
#include "core/fit/tasks.h"
#include "core/insight/predictive.h"
#include "core/reading/interpretation.h"
#include "core/reading/non_data_rows.h"
#include "core/recipe/method.h"

namespace gpserve {

InputSpace Conclude(const Report& report, RepeatMemory memory, FitContext context,
                    Prepared& prepared) {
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
  TrainingSample training_sample =
      TrainingSample::Of(set, landmarks.sample.rows(), prepared.rows, prepared.origins,
                         std::move(prepared.profiles), std::move(prepared.profiled_rows));
  // As for Gaussian noise, from what the model gains over the baseline.
  const double gain =
      summary.baseline_loss - summary.like_training_loss.value_or(summary.held_out_loss);
  const Information information{set.weights.sum(),
                                std::expm1(2 * (gain > 1e-3 ? std::min(gain, 5.0) : 1e-3))};
  InputSpace inputs(std::move(prepared.encoder), std::move(landmarks),
                    std::move(prepared.row_contexts), std::move(training_sample), std::move(memory),
                    information);
  summary.options.anchors = static_cast<size_t>(report.anchors);
  return inputs;
}

std::shared_ptr<const Predictive> FitPrepared(Prepared& prepared, const FitOptions& stated,
                                              Job& job, WarmStart* warm_start) {
  FitSummary& summary = prepared.summary;
  Random random(stated.seed, /*stream=*/1);
  const Recipe recipe =
      ChooseRecipe(TableShape::Of(prepared.set, prepared.classes()), summary.options);
  const FitContext context{recipe, job, random, warm_start};
  std::shared_ptr<const Predictive> model =
      prepared.target.labels ? FitClasses(prepared, context) : FitNumbers(prepared, context);
  MeasureRelevance(*model, prepared.set, job, summary);
  if (const size_t most = summary.options.most_anchors; most < stated.most_anchors &&
                                                        summary.options.anchors >= most &&
                                                        summary.rows > summary.options.anchors)
    summary.warnings.push_back("the memory allowed only " + std::to_string(most) +
                               " anchors; more may score better");
  return model;
}

namespace {

Table WithOnly(const std::vector<std::string>& names, Table table) {
  const std::set<std::string> kept(names.begin(), names.end());
  std::vector<Column> columns = std::move(table).TakeColumns();
  std::erase_if(columns, [&](const Column& column) { return !kept.contains(column.name); });
  return *Table::Create(std::move(columns));
}

Fitted Finish(Chain chain, FitSummary summary, Interpretation read,
              std::vector<WarmStart::LearnedKernel> kernels, const Job& job) {
  std::optional<Record> history;
  if (read.options.updatable)
    history =
        History{WithOnly(read.reading.names, std::move(read.table)), std::move(kernels)}.Save();
  summary.fit_seconds = job.Seconds();
  return {WithReading(std::move(chain), std::move(read.reading), std::move(history)),
          std::move(summary)};
}

absl::StatusOr<Fitted> Learn(Interpretation read, std::vector<WarmStart::LearnedKernel> kernels,
                             size_t memory_bytes, Job& job) {
  GPSERVE_ASSIGN_OR_RETURN(Prepared prepared,
                           PrepareBest(read.table, read.target, read.options, memory_bytes, job));
  // The fit needs only its features from here on, and the table may be the larger.
  if (!read.options.updatable) read.table = WithOnly({read.target}, std::move(read.table));
  WarmStart warm_start(std::move(kernels), prepared.encoder, prepared.set.rows());
  Chain chain = {{read.target, FitPrepared(prepared, read.options, job,
                                           read.options.updatable ? &warm_start : nullptr)}};
  read.Tell(prepared.summary);
  return Finish(std::move(chain), std::move(prepared.summary), std::move(read), warm_start.noted(),
                job);
}

absl::StatusOr<Fitted> LearnJointly(const Table& table, const std::vector<std::string>& targets,
                                    const FitOptions& options, const Reading* earlier,
                                    const std::vector<std::string>& warnings, size_t memory_bytes,
                                    Job& job) {
  GPSERVE_ASSIGN_OR_RETURN(JointTable joint, JointTable::Of(table, targets, options, earlier, job));
  joint.read.warnings.insert(joint.read.warnings.end(), warnings.begin(), warnings.end());
  GPSERVE_ASSIGN_OR_RETURN(FittedChain fitted, FitChain(joint, memory_bytes, job));
  return Finish(std::move(fitted.chain), std::move(fitted.summary), std::move(joint.read), {}, job);
}

// The kept rows and then the new ones, which are read as the first were.
absl::StatusOr<Table> Extend(Table kept, const Table& more, const Reading& reading,
                             std::vector<std::string>& warnings) {
  if (more.rows() == 0)
    return absl::InvalidArgumentError("there are no new rows; send some to learn from");
  GPSERVE_ASSIGN_OR_RETURN(Table read, reading.Apply(more, 0));
  DropNonDataRows(std::vector<bool>(read.rows()), read, warnings);
  for (const std::string& name : reading.names) GPSERVE_RETURN_IF_ERROR(read.Find(name).status());
  GPSERVE_RETURN_IF_ERROR(kept.Append(WithOnly(reading.names, std::move(read))));
  return kept;
}

}  // namespace

absl::StatusOr<Fitted> Fit(Table table, std::string_view target, const FitOptions& options,
                           const FitResources& resources) {
  return Guarded([&]() -> absl::StatusOr<Fitted> {
    GPSERVE_RETURN_IF_ERROR(CheckValues(options));
    Job job(resources.threads, options.time_budget_seconds, resources.progress);
    GPSERVE_ASSIGN_OR_RETURN(
        Interpretation read,
        Interpretation::Of(std::move(table), std::string(target), options, job));
    return Learn(std::move(read), {}, resources.memory_bytes, job);
  });
}

absl::StatusOr<Fitted> FitJoint(Table table, const std::vector<std::string>& targets,
                                const FitOptions& options, const FitResources& resources) {
  if (targets.size() < 2)
    return Fit(std::move(table), targets.empty() ? "" : targets.front(), options, resources);
  return Guarded([&]() -> absl::StatusOr<Fitted> {
    GPSERVE_RETURN_IF_ERROR(CheckValues(options));
    Job job(resources.threads, options.time_budget_seconds, resources.progress);
    return LearnJointly(table, targets, options, nullptr, {}, resources.memory_bytes, job);
  });
}

absl::StatusOr<Fitted> Update(const Model& earlier, const Table& more, FitOptions options,
                              const FitResources& resources) {
  return Guarded([&]() -> absl::StatusOr<Fitted> {
    GPSERVE_RETURN_IF_ERROR(CheckValues(options));
    Job job(resources.threads, options.time_budget_seconds, resources.progress);
    const Record record = earlier.Save();
    const RecordReader saved(record);
    if (!saved.Has("history"))
      return absl::FailedPreconditionError(
          "this model has not kept its table; fit it again as updatable (--updatable)");
    History history = History::Load(saved.Child("history"));
    const Reading reading = Reading::Load(saved.Child("reading"));
    const size_t kept_rows = history.table.rows();
    std::vector<std::string> warnings;
    GPSERVE_ASSIGN_OR_RETURN(Table all, Extend(std::move(history.table), more, reading, warnings));

    options.updatable = true;
    if (options.task == Task::kAuto)
      options.task = saved.Has("labels") ? Task::kClassify : Task::kDensity;
    std::vector<std::string> targets;
    for (const Signature& each : earlier.signature().targets) {
      targets.push_back(each.target);
      if (!each.classes.empty()) options.categorical.push_back(each.target);
    }
    auto fitted = [&]() -> absl::StatusOr<Fitted> {
      if (!targets.empty())
        return LearnJointly(all, targets, options, &reading, warnings, resources.memory_bytes, job);
      GPSERVE_ASSIGN_OR_RETURN(
          Interpretation read,
          Interpretation::Again(std::move(all), saved.Text("target"), options, reading, job));
      read.warnings.insert(read.warnings.end(), warnings.begin(), warnings.end());
      return Learn(std::move(read), std::move(history.kernels), resources.memory_bytes, job);
    }();
    if (!fitted.ok()) return CountingRowsFrom(kept_rows, fitted.status());
    return fitted;
  });
}

}  // namespace gpserve
