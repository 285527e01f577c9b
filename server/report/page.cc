#include "server/report/page.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_join.h"
#include "fmt/format.h"
#include "google/protobuf/util/time_util.h"
#include "server/report/figures.h"

namespace gpserve::server {
namespace {

using Rows = std::vector<std::vector<Html>>;

constexpr size_t kListed = 25;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 60rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dbe1 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem 1.4rem .15rem 0; text-align: left; vertical-align: top; unicode-bidi: isolate }
tbody th { font-weight: normal; color: #4a5663 }
.alarm { padding: .4rem .8rem; border-left: 4px solid #d55e00; background: #fdf1e7 }
.bar { display: block; height: .8rem; margin-top: .35rem; background: #0072b2 }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr));
           gap: 1.2rem 2rem; margin-top: 1rem }
figure { margin: 0; break-inside: avoid }
figcaption { font-weight: 600 }
svg { width: 100%; font-size: 12px; fill: #4a5663 }
svg .title { text-anchor: middle }
.c0 { --colour: #0072b2 } .c1 { --colour: #d55e00 } .c2 { --colour: #009e73 } .c3 { --colour: #cc79a7 }
.line { fill: none; stroke: var(--colour); stroke-width: 2.5; stroke-linejoin: round }
.dot { fill: var(--colour) }
.band { fill: var(--colour); opacity: .2 }
.rule { stroke: #e4e8ec }
.ideal { stroke: #8894a0; stroke-dasharray: 5 4 }
.key { margin-right: 1rem; padding-left: .4rem; border-left: .8rem solid var(--colour); font-size: .85rem }
</style>
)";

Html Section(std::string_view id, const char* heading, const Html& content) {
  return Html::Element(fmt::format("section id='{}'", id), Html::Element("h2", heading) + content);
}

Html Paragraph(const Html& text) { return Html::Element("p", text); }
Html Alarm(const Html& text) { return Html::Element("p class='alarm'", text); }
Html Figures(const Html& figures) { return Html::Element("div class='figures'", figures); }
std::string Percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string KindOf(const v1::ModelInfo& model) {
  if (model.options().task() == v1::TASK_CLASSIFY) return "A classifier of ";
  return model.options().task() == v1::TASK_REGRESS ? "A regression of "
                                                    : "The whole distribution of ";
}

Html About(const v1::ModelInfo& model) {
  Rows facts = {
      {"Model", KindOf(model) + model.target()},
      {"Learned from", fmt::format("{} rows, and {} of {} columns", model.rows(),
                                   ByRelevance(model).size(), model.columns_size())},
      {"Stored", google::protobuf::util::TimeUtil::ToString(model.create_time()).substr(0, 10)}};
  std::vector<std::string> classes;
  for (const v1::ClassInfo& each : model.classes() | std::views::take(kListed))
    classes.push_back(fmt::format("{} ({})", each.label(), Percent(each.frequency())));
  if (std::ssize(classes) < model.classes_size()) classes.emplace_back("…");
  for (const auto& [heading, text] : {std::pair("Classes", absl::StrJoin(classes, ", ")),
                                      {"Time", model.time_column()},
                                      {"Groups", absl::StrJoin(model.group_columns(), ", ")},
                                      {"Exposure", model.options().exposure()},
                                      {"Censoring", model.options().censored()}}) {
    if (!text.empty()) facts.push_back({heading, text});
  }
  Html warnings;
  for (const std::string& warning : model.warnings()) warnings += Alarm(warning);
  return TableOf({}, facts) + warnings;
}

Html CalibrationOf(const v1::ModelInfo& model) {
  const v1::CalibrationInfo& last = model.calibration();
  return Paragraph(
      fmt::format("Those are the losses of the fit. This version is version {}, calibrated on {} "
                  "rows. ",
                  last.from_version(), last.rows()) +
      (last.changed() ? fmt::format("Their loss fell from {:.3f} to {:.3f}, which is a little too "
                                    "good, since the correction was fitted to them.",
                                    last.loss_before(), last.loss_after())
                      : "Nothing was changed: " + last.note() + "."));
}

Html HonestScore(const v1::ModelInfo& model) {
  const std::string rows = model.has_like_training_loss() ? ", on later rows" : "";
  Rows losses = {{"The model" + rows, Rounded(model.held_out_loss())},
                 {"A baseline that ignores the columns" + rows, Rounded(model.baseline_loss())}};
  if (model.has_like_training_loss())
    losses.push_back(
        {"The model, on rows like the training rows", Rounded(model.like_training_loss())});
  if (model.has_known_group_loss())
    losses.push_back({"The model, for a group that it knows", Rounded(model.known_group_loss())});
  return Paragraph(
             "The mean of −log p(y|x) on training rows that were held out, in nats. Lower is "
             "better.") +
         TableOf({}, losses) + (model.has_calibration() ? CalibrationOf(model) : Html());
}

Html Importance(const v1::ModelInfo& model) {
  const std::vector<const v1::ColumnInfo*> columns = ByRelevance(model);
  if (columns.empty() || columns.front()->relevance() == 0)
    return Paragraph("The answers depend on no column.");
  Rows rows;
  for (const v1::ColumnInfo* column : columns | std::views::take(kListed)) {
    const double width = 16 * column->relevance() / columns.front()->relevance();
    rows.push_back(
        {column->name(), Percent(column->relevance()),
         Html::Element(fmt::format("span class='bar' style='width: {:.2f}rem'", width))});
  }
  return Paragraph("Each column's share of what the model would lose without it.") +
         TableOf({}, rows);
}

Html Effects(const v1::ModelInfo& model, const Findings& findings) {
  Html figures;
  for (const Findings::Effect& effect : findings.effects) figures += EffectFigure(model, effect);
  return Paragraph(Html("The mean answer for typical rows as one column is changed, which need not "
                        "be the effect of changing it in the world. ") +
                   (model.classes().empty() ? "The band is where the target falls 80% of the time."
                                            : "The band is an 80% credible interval.")) +
         Figures(figures);
}

Html OnTheRows(const v1::ModelInfo& model, const Findings& findings) {
  if (!findings.evaluation)
    return Paragraph("Give rows whose target is known, to see scores and calibration on them.");
  const Evaluation& all = *findings.evaluation;
  Rows rows = {{"Log loss", Rounded(all.scores.log_loss), Rounded(all.baseline.log_loss)}};
  for (const auto& [name, score] : {std::pair("Accuracy", &Scores::accuracy),
                                    {"Brier score", &Scores::brier},
                                    {"AUC", &Scores::auc},
                                    {"Average precision", &Scores::average_precision},
                                    {"CRPS", &Scores::crps},
                                    {"RMSE", &Scores::rmse},
                                    {"MAE", &Scores::mae},
                                    {"Bias", &Scores::bias},
                                    {"Concordance", &Scores::concordance}}) {
    if (const std::optional<double> own = all.scores.*score, plain = all.baseline.*score;
        own && plain)
      rows.push_back({name, Rounded(*own), Rounded(*plain)});
  }
  Html figures = CalibrationFigure(model, all);
  if (!model.classes().empty()) {
    figures += RocFigure(findings);
  } else if (all.scores.rmse) {  // A censored target is not the actual one.
    figures += PredictedFigure(model, findings.outcomes.front());
  }
  return Paragraph(fmt::format(
             "On the {} {} given. If the model learned from them, these scores flatter it.",
             all.rows, model.options().count().empty() ? "rows" : "observations")) +
         (all.positive.empty() ? Html()
                               : Paragraph("The positive class is " + all.positive + ".")) +
         TableOf({"", "Model", "Baseline"}, rows) + Figures(figures);
}

// How the model does on the rows given matters more than what its fit claimed, so it comes first.
Html Verdict(const Findings& findings) {
  if (!findings.evaluation) return {};
  const double own = findings.evaluation->scores.log_loss;
  const double plain = findings.evaluation->baseline.log_loss;
  const bool loses = !(own <= plain);
  return Html::Element(loses ? "p id='verdict' class='alarm'" : "p id='verdict'",
                       fmt::format("On the rows given, the model's log loss is {:.3f}. A baseline "
                                   "that ignores the columns has {:.3f}{}.",
                                   own, plain, loses ? ", so the model does worse" : ""));
}

Html Drift(const Findings& findings) {
  if (!findings.why_no_drift.empty())
    return Paragraph("It cannot be measured: " + findings.why_no_drift + ".");
  if (!findings.drift)
    return Paragraph("Give rows, to see how they differ from the training table.");
  const DriftReport& drift = *findings.drift;
  Rows rows;
  for (const Shift& shift : drift.columns | std::views::take(kListed))
    rows.push_back({shift.column, shift.drifted ? Html::Element("strong", "yes") : "no",
                    Percent(shift.distance), fmt::format("{:.3f}", shift.impact)});
  return (drift.drifted ? Alarm("The rows have drifted from the training table.")
                        : Paragraph("The rows are like the training table.")) +
         Paragraph(fmt::format("Their mean prediction has moved by {:.2f} standard deviations.",
                               drift.predictions.distance)) +
         TableOf({"Column", "Drifted", "Rows that moved", "Impact"}, rows);
}

}  // namespace

std::string PageOf(const LoadedModel& served, const Findings& findings) {
  const v1::ModelInfo& model = served.info;
  const std::string name = fmt::format("{}@{}", served.id.name, served.id.version);
  const Html body =
      Html::Element("h1", name) + Verdict(findings) + About(model) +
      Section("score", "Score of the fit", HonestScore(model)) +
      Section("importance", "Importance", Importance(model)) +
      (findings.effects.empty() ? Html()
                                : Section("effects", "Effects", Effects(model, findings))) +
      Section("rows", "Scores and calibration", OnTheRows(model, findings)) +
      Section("drift", "Drift", Drift(findings));
  return fmt::format("{}{}\n</html>\n", kHead,
                     (Html::Element("title", name) + Html::Element("body", body)).markup());
}

}  // namespace gpserve::server
