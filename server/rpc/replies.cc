#include "server/rpc/replies.h"

namespace gpserve::server {
namespace {

template <typename Values, typename Field>
void Copy(const Values& values, Field* field) {
  if (!values.empty()) field->Add(values.begin(), values.end());
}

template <typename Entries, typename Field>
void CopyMap(const Entries& entries, Field* field) {
  for (const auto& [key, value] : entries) (*field)[key] = value;
}

void ToProto(const Cycle& cycle, v1::Cycle& out) {
  out.set_column(cycle.column);
  out.set_period(cycle.period);
}

void ToProto(const FitOptions& options, v1::FitOptions& out) {
  out.set_task(static_cast<v1::Task>(options.task));
  Copy(options.ignore, out.mutable_ignore());
  Copy(options.categorical, out.mutable_categorical());
  CopyMap(options.periodic, out.mutable_periodic());
  out.set_weight(options.weight);
  out.set_count(options.count);
  if (options.lower_bound) out.set_lower_bound(*options.lower_bound);
  if (options.upper_bound) out.set_upper_bound(*options.upper_bound);
  out.set_seed(options.seed);
  out.set_time_budget_seconds(options.time_budget_seconds);
  out.set_anchors(options.anchors);
  out.set_kernel(static_cast<v1::Kernel>(options.kernel));
  out.set_length_scale(options.length_scale);
  out.set_amplitude(options.amplitude);
  out.set_hyper(static_cast<v1::Hyper>(options.hyper));
  out.set_inference(static_cast<v1::Inference>(options.inference));
  out.set_inputs(static_cast<v1::Inputs>(options.inputs));
  out.set_link(static_cast<v1::Link>(options.link));
  out.set_family(static_cast<v1::Family>(options.family));
  out.set_form(static_cast<v1::Form>(options.form));
  out.set_base(static_cast<v1::Base>(options.base));
  if (options.base_location) out.set_base_location(*options.base_location);
  out.set_base_scale(options.base_scale);
  out.set_tails(static_cast<v1::Tails>(options.tails));
  out.set_mean(static_cast<v1::Mean>(options.mean));
  out.set_trees(static_cast<v1::Trees>(options.trees));
  for (const Cycle& cycle : options.cycles) ToProto(cycle, *out.add_cycles());
  Copy(options.dates, out.mutable_dates());
  out.set_time(options.time);
  out.set_group(options.group);
  Copy(options.groups, out.mutable_groups());
  out.set_exposure(options.exposure);
  out.set_censored(options.censored);
  out.set_updatable(options.updatable);
  Copy(options.text, out.mutable_text());
  out.set_effort(static_cast<v1::Effort>(options.effort));
  for (const auto& [column, direction] : options.monotone)
    (*out.mutable_monotone())[column] = static_cast<v1::Direction>(direction);
  out.set_monotone_label(options.monotone_label);
}

void ToProto(const ColumnSummary& column, v1::ColumnInfo& out) {
  out.set_name(column.name);
  out.set_kind(static_cast<v1::ColumnKind>(column.kind));
  out.set_relevance(column.relevance);
  out.set_missing(column.missing);
  out.set_categories(column.categories);
  out.set_note(column.note);
  out.set_minimum(column.minimum);
  out.set_median(column.median);
  out.set_maximum(column.maximum);
  out.set_most_common(column.most_common);
  out.set_format(static_cast<v1::CellFormat>(column.format));
  Copy(column.common, out.mutable_common());
}

void ToProto(const McmcSummary& mcmc, v1::McmcInfo& out) {
  out.set_chains(mcmc.chains);
  out.set_draws(mcmc.draws);
  out.set_r_hat(mcmc.r_hat);
  out.set_effective_sample_size(mcmc.effective_sample_size);
  out.set_converged(mcmc.converged);
}

void ToProto(const DensityValues& values, v1::DensityValues& out) {
  Copy(values.y, out.mutable_y());
  Copy(values.density, out.mutable_density());
  Copy(values.log_density, out.mutable_log_density());
  Copy(values.cdf, out.mutable_cdf());
  Copy(values.is_mass, out.mutable_is_mass());
  Copy(values.anomaly, out.mutable_anomaly());
  Copy(values.density_low, out.mutable_density_low());
  Copy(values.density_high, out.mutable_density_high());
}

void ToProto(const Scores& scores, v1::Scores& out) {
  out.set_log_loss(scores.log_loss);
  if (scores.brier) out.set_brier(*scores.brier);
  if (scores.accuracy) out.set_accuracy(*scores.accuracy);
  if (scores.crps) out.set_crps(*scores.crps);
  if (scores.concordance) out.set_concordance(*scores.concordance);
  if (scores.auc) out.set_auc(*scores.auc);
  if (scores.average_precision) out.set_average_precision(*scores.average_precision);
  if (scores.precision) out.set_precision(*scores.precision);
  if (scores.recall) out.set_recall(*scores.recall);
  if (scores.rmse) out.set_rmse(*scores.rmse);
  if (scores.mae) out.set_mae(*scores.mae);
  if (scores.bias) out.set_bias(*scores.bias);
  if (scores.cost) out.set_cost(*scores.cost);
  if (scores.threshold) out.set_threshold(*scores.threshold);
  if (scores.best_cost) out.set_best_cost(*scores.best_cost);
  if (scores.best_threshold) out.set_best_threshold(*scores.best_threshold);
  for (const Confusion& cell : scores.confusion) {
    v1::Confusion& added = *out.add_confusion();
    added.set_actual(cell.actual);
    added.set_predicted(cell.predicted);
    added.set_rows(cell.rows);
  }
  for (const CalibrationBin& bin : scores.calibration) {
    v1::CalibrationBin& added = *out.add_calibration();
    added.set_low(bin.low);
    added.set_high(bin.high);
    added.set_rows(bin.rows);
    added.set_predicted(bin.predicted);
    added.set_observed(bin.observed);
  }
  for (const Coverage& coverage : scores.coverage) {
    v1::Coverage& added = *out.add_coverage();
    added.set_level(coverage.level);
    added.set_observed(coverage.observed);
  }
  for (const auto& [level, loss] : scores.pinball) {
    v1::PinballLoss& added = *out.add_pinball();
    added.set_level(level);
    added.set_loss(loss);
  }
}

void ToProto(const TargetScores& target, v1::TargetScores& out) {
  out.set_target(target.target);
  ToProto(target.scores, *out.mutable_scores());
  ToProto(target.baseline, *out.mutable_baseline());
  out.set_positive(target.positive);
}

void ToProto(const Shift& shift, v1::Shift& out) {
  out.set_column(shift.column);
  out.set_distance(shift.distance);
  out.set_p_value(shift.p_value);
  out.set_impact(shift.impact);
  out.set_drifted(shift.drifted);
}

}  // namespace

void ToProto(const VersionId& id, v1::ModelVersion& out) {
  out.set_name(id.name);
  out.set_version(id.version);
}

void ToProto(const std::vector<Column>& columns, v1::Table& out) {
  for (const Column& column : columns) {
    v1::Column& added = *out.add_columns();
    added.set_name(column.name);
    Copy(column.numbers, added.mutable_numbers());
    Copy(column.text, added.mutable_text());
  }
}

void ToProto(const FitSummary& summary, v1::ModelInfo& out) {
  out.set_target(summary.target);
  ToProto(summary.options, *out.mutable_options());
  out.set_task_reason(summary.task_reason);
  out.set_rows(summary.rows);
  out.set_dropped_rows(summary.dropped_rows);
  out.set_copied_rows(summary.copied_rows);
  for (const ColumnSummary& column : summary.columns) ToProto(column, *out.add_columns());
  for (const ClassSummary& one_class : summary.classes) {
    v1::ClassInfo& added = *out.add_classes();
    added.set_label(one_class.label);
    added.set_frequency(one_class.frequency);
  }
  out.set_rounding_step(summary.rounding_step);
  for (const PointMassSummary& mass : summary.masses) {
    v1::PointMassInfo& added = *out.add_masses();
    added.set_value(mass.value);
    added.set_frequency(mass.frequency);
  }
  out.set_log_evidence(summary.log_evidence);
  out.set_held_out_loss(summary.held_out_loss);
  out.set_baseline_loss(summary.baseline_loss);
  out.set_fit_seconds(summary.fit_seconds);
  CopyMap(summary.hyperparameters, out.mutable_hyperparameters());
  CopyMap(summary.recipe, out.mutable_recipe());
  if (summary.mcmc) ToProto(*summary.mcmc, *out.mutable_mcmc());
  if (summary.kept_share) out.set_kept_share(*summary.kept_share);
  Copy(summary.warnings, out.mutable_warnings());
  out.set_time_column(summary.time_column);
  for (const Cycle& cycle : summary.cycles) ToProto(cycle, *out.add_cycles());
  out.set_groups(summary.groups);
  Copy(summary.group_columns, out.mutable_group_columns());
  if (summary.known_group_loss) out.set_known_group_loss(*summary.known_group_loss);
  if (summary.like_training_loss) out.set_like_training_loss(*summary.like_training_loss);
  out.set_censored_rows(summary.censored_rows);
  out.set_target_format(static_cast<v1::CellFormat>(summary.target_format));
  for (const FitSummary& target : summary.targets) ToProto(target, *out.add_targets());
}

void ToProto(const ClassAnswer& answer, v1::PredictProbaResponse& out) {
  out.mutable_label()->Reserve(static_cast<int>(answer.most_probable.size()));
  for (const size_t index : answer.most_probable) out.add_label(answer.classes[index].label);
  for (const ClassProbabilities& one_class : answer.classes) {
    v1::ClassProbabilities& added = *out.add_classes();
    added.set_label(one_class.label);
    Copy(one_class.probability, added.mutable_probability());
    Copy(one_class.log_probability, added.mutable_log_probability());
    Copy(one_class.low, added.mutable_low());
    Copy(one_class.high, added.mutable_high());
  }
  Copy(answer.novelty, out.mutable_novelty());
  Copy(answer.event_probability, out.mutable_event_probability());
  CopyMap(answer.unseen_categories, out.mutable_unseen_categories());
}

void ToProto(const DensityAnswer& answer, v1::ConditionalDensityResponse& out) {
  Copy(answer.mean, out.mutable_mean());
  Copy(answer.sd, out.mutable_sd());
  for (const Quantile& quantile : answer.quantiles) {
    v1::Quantile& added = *out.add_quantiles();
    added.set_level(quantile.level);
    Copy(quantile.value, added.mutable_value());
  }
  if (!answer.at_y.y.empty()) ToProto(answer.at_y, *out.mutable_at_y());
  for (const DensityValues& curve : answer.curves) ToProto(curve, *out.add_curves());
  for (const auto& samples : answer.samples) Copy(samples, out.add_samples()->mutable_values());
  for (const PointMass& mass : answer.masses) {
    v1::PointMass& added = *out.add_masses();
    added.set_value(mass.value);
    Copy(mass.probability, added.mutable_probability());
  }
  Copy(answer.novelty, out.mutable_novelty());
  Copy(answer.latent_mean, out.mutable_latent_mean());
  Copy(answer.latent_sd, out.mutable_latent_sd());
  for (const auto& draw : answer.function_draws) {
    Copy(draw, out.add_function_draws()->mutable_values());
  }
  CopyMap(answer.unseen_categories, out.mutable_unseen_categories());
  Copy(answer.event_probability, out.mutable_event_probability());
  Copy(answer.log_density, out.mutable_log_density());
  for (const TargetAnswer& target : answer.targets) {
    v1::TargetAnswer& added = *out.add_targets();
    added.set_target(target.target);
    ToProto(target.density, *added.mutable_density());
    if (target.classes) ToProto(*target.classes, *added.mutable_classes());
  }
}

void ToProto(const TotalAnswer& answer, v1::TotalResponse& out) {
  Copy(answer.value, out.mutable_value());
  Copy(answer.rows, out.mutable_rows());
  ToProto(answer.totals, *out.mutable_totals());
}

void ToProto(const Evaluation& evaluation, v1::EvaluateResponse& out) {
  out.set_rows(evaluation.rows);
  out.set_dropped_rows(evaluation.dropped_rows);
  out.set_positive(evaluation.positive);
  ToProto(evaluation.scores, *out.mutable_scores());
  ToProto(evaluation.baseline, *out.mutable_baseline());
  for (const Segment& segment : evaluation.segments) {
    v1::Segment& added = *out.add_segments();
    added.set_value(segment.value);
    added.set_rows(segment.rows);
    ToProto(segment.scores, *added.mutable_scores());
    ToProto(segment.baseline, *added.mutable_baseline());
    for (const TargetScores& target : segment.targets) ToProto(target, *added.add_targets());
  }
  for (const TargetScores& target : evaluation.targets) ToProto(target, *out.add_targets());
}

void ToProto(const Difference& difference, v1::Score score, v1::CompareResponse& out) {
  out.set_rows(difference.rows);
  out.set_first_loss(difference.first_loss);
  out.set_second_loss(difference.second_loss);
  out.set_difference(difference.second_loss - difference.first_loss);
  out.set_low(difference.low);
  out.set_high(difference.high);
  out.set_effective_rows(difference.effective_rows);
  if (const std::optional<ScoreDifference>& crps = difference.crps) {
    v1::ScoreDifference& added = *out.mutable_crps();
    added.set_first(crps->first_loss);
    added.set_second(crps->second_loss);
    added.set_difference(crps->second_loss - crps->first_loss);
    added.set_low(crps->low);
    added.set_high(crps->high);
  }
  out.set_second_is_worse((score != v1::SCORE_CRPS && out.low() > 0) ||
                          (score != v1::SCORE_LOG_LOSS && out.crps().low() > 0));
}

void ToProto(const DriftReport& report, v1::DriftResponse& out) {
  out.set_rows(report.rows);
  out.set_drifted(report.drifted);
  for (const Shift& shift : report.columns) ToProto(shift, *out.add_columns());
  ToProto(report.predictions, *out.mutable_predictions());
}

void ToProto(const Explanation& explanation, const v1::ModelInfo& model, v1::ExplainResponse& out) {
  Copy(explanation.label, out.mutable_label());
  Copy(explanation.answer, out.mutable_answer());
  Copy(explanation.base, out.mutable_base());
  out.set_target(explanation.target);
  for (const Explanation& target : explanation.targets) ToProto(target, model, *out.add_targets());
  for (const MainReason& reason : explanation.reasons) {
    v1::Reason& added = *out.add_reasons();
    Copy(reason.column, added.mutable_column());
    Copy(reason.effect, added.mutable_effect());
  }
  if (!explanation.targets.empty() || !explanation.reasons.empty()) return;
  for (const v1::ColumnInfo& column : model.columns()) {
    v1::Effect& added = *out.add_effects();
    added.set_column(column.name());
    if (const auto used = explanation.effects.find(column.name());
        used != explanation.effects.end())
      Copy(used->second, added.mutable_value());
    added.mutable_value()->Resize(out.answer_size(), 0);
  }
}

void ToProto(const SuggestAnswer& answer, v1::SuggestResponse& out) {
  for (size_t k = 0; const Suggestion& suggestion : answer.suggestions) {
    v1::Suggestion& added = *out.add_suggestions();
    added.set_row(suggestion.row);
    added.set_score(suggestion.score);
    added.set_mean(answer.expectations[k].mean);
    added.set_sd(answer.expectations[k].sd);
    if (!answer.chances.empty()) added.set_chance(answer.chances[k]);
    for (const auto& [target, expectations] : answer.targets) {
      v1::Expectation& expected = *added.add_targets();
      expected.set_target(target);
      expected.set_mean(expectations[k].mean);
      expected.set_sd(expectations[k].sd);
    }
    ++k;
  }
  if (!answer.settings.empty()) ToProto(answer.settings, *out.mutable_settings());
  out.set_goal(static_cast<v1::Goal>(answer.goal));
  out.set_rule(static_cast<v1::Rule>(answer.rule));
}

}  // namespace gpserve::server
