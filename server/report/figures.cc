#include "server/report/figures.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "server/report/chart.h"

namespace gpserve::server {
namespace {

using Numbers = Chart::Numbers;

constexpr size_t kFewestRows = 5;  // of a point

// From 0 to 1, unless that would flatten a rare class.
Scale ScaleOfProbabilities(const Numbers& values) {
  const double most = values.empty() ? 1 : std::ranges::max(values);
  return {.low = 0, .high = most > 0 && most < 0.5 ? 1.1 * most : 1};
}

Scale ScaleOfAnswers(const v1::ModelInfo& model, const std::vector<Dependence>& all) {
  Numbers values;
  if (!model.classes().empty()) {
    for (const Dependence& each : all) {
      values.insert(values.end(), each.answer.begin(), each.answer.end());
      values.insert(values.end(), each.high.begin(), each.high.end());
    }
    return ScaleOfProbabilities(values);
  }
  for (const auto member : {&Dependence::low, &Dependence::answer, &Dependence::high})
    std::ranges::copy(all.front().*member, std::back_inserter(values));
  Scale scale = Scale::Around(std::move(values));
  scale.dates = model.target_format() == v1::CELL_FORMAT_DATE;
  return scale;
}

}  // namespace

Html EffectFigure(const v1::ModelInfo& model, const Findings::Effect& effect) {
  const auto& [column, values, all] = effect;
  std::vector<std::string> labels(all.size());
  std::ranges::transform(all, labels.begin(), &Dependence::label);
  Html answer = model.target();
  if (!model.classes().empty())
    answer = all.size() > 1 ? "probability" : "probability of " + labels.front();
  const Scale of_answers = ScaleOfAnswers(model, all);

  if (values.is_text()) {
    Chart chart(of_answers, Scale::OfCategories(values.text));
    const double thickness = 0.6 / static_cast<double>(all.size());
    for (size_t c = 0; c < all.size(); ++c) {
      for (size_t k = 0; k < values.size(); ++k) {
        const double top = static_cast<double>(k) - 0.3 + (thickness * static_cast<double>(c));
        chart.Band({all[c].low[k], all[c].high[k]}, Numbers(2, top), Numbers(2, top + thickness),
                   c);
        chart.Dots({all[c].answer[k]}, {top + (thickness / 2)}, c);
      }
    }
    return chart.Figure(column->name(), answer, "", labels);
  }
  Scale along = Scale::Of(column->minimum(), column->median(), column->maximum());
  along.dates = std::ranges::count(model.options().dates(), column->name()) > 0;
  Chart chart(along, of_answers);
  for (size_t c = 0; c < all.size(); ++c) {
    chart.Band(values.numbers, all[c].low, all[c].high, c);
    chart.Line(values.numbers, all[c].answer, c);
  }
  return chart.Figure(column->name(), column->name(), answer, labels);
}

Html CalibrationFigure(const v1::ModelInfo& model, const Evaluation& evaluation) {
  const Scores& scores = evaluation.scores;
  Numbers claimed;
  Numbers observed;
  for (const CalibrationBin& bin : scores.calibration) {
    if (bin.rows < kFewestRows) continue;
    claimed.push_back(bin.predicted);
    observed.push_back(bin.observed);
  }
  for (const Coverage& coverage : scores.coverage) {
    claimed.push_back(coverage.level);
    observed.push_back(coverage.observed);
  }
  Numbers both = claimed;
  both.insert(both.end(), observed.begin(), observed.end());
  Chart chart(ScaleOfProbabilities(both), ScaleOfProbabilities(both));
  chart.Diagonal();
  chart.Line(claimed, observed, 0);
  chart.Dots(claimed, observed, 0);
  if (model.classes().empty())
    return chart.Figure("Calibration", "probability of a central interval",
                        "share of the targets inside it");
  return chart.Figure("Calibration",
                      "predicted probability of " +
                          (model.classes_size() == 2 ? evaluation.positive : "the likeliest class"),
                      "observed share");
}

Html RocFigure(const Findings& findings) {
  Chart chart({}, {});
  chart.Diagonal();
  for (size_t c = 0; c < findings.outcomes.size(); ++c) {
    std::vector<Outcome> ranked = findings.outcomes[c];
    std::ranges::sort(ranked, std::greater(), &Outcome::predicted);
    const auto positives = static_cast<double>(std::ranges::count(ranked, 1, &Outcome::actual));
    const size_t stride = std::max(kFewestRows, ranked.size() / 200);
    Numbers false_rates = {0};
    Numbers true_rates = {0};
    double hits = 0;
    for (size_t taken = 1, drawn = 0; taken <= ranked.size(); ++taken) {
      hits += ranked[taken - 1].actual;
      if (taken < ranked.size() &&
          (taken < drawn + stride || ranked[taken].predicted == ranked[taken - 1].predicted))
        continue;
      drawn = taken;
      true_rates.push_back(hits / positives);
      false_rates.push_back((static_cast<double>(taken) - hits) /
                            (static_cast<double>(ranked.size()) - positives));
    }
    chart.Line(false_rates, true_rates, c);
  }
  return chart.Figure("ROC curve", "false positive rate", "true positive rate", findings.labels);
}

Html PredictedFigure(const v1::ModelInfo& model, std::vector<Outcome> outcomes) {
  constexpr size_t kMostBins = 20;
  const size_t bins = std::min(kMostBins, outcomes.size() / (2 * kFewestRows));
  if (bins == 0) return {};
  std::ranges::sort(outcomes, {}, &Outcome::predicted);
  Numbers predicted;
  Numbers actual;
  Numbers low;
  Numbers high;
  for (size_t bin = 0; bin < bins; ++bin) {
    const size_t first = bin * outcomes.size() / bins;
    const std::span own =
        std::span(outcomes).subspan(first, ((bin + 1) * outcomes.size() / bins) - first);
    Outcome mean;
    for (const Outcome& each : own) {
      mean.predicted += each.predicted / static_cast<double>(own.size());
      mean.actual += each.actual / static_cast<double>(own.size());
    }
    std::ranges::sort(own, {}, &Outcome::actual);
    predicted.push_back(mean.predicted);
    actual.push_back(mean.actual);
    const size_t tenth = own.size() / 10;
    low.push_back(std::midpoint(own[tenth - 1].actual, own[tenth].actual));
    high.push_back(
        std::midpoint(own[own.size() - tenth - 1].actual, own[own.size() - tenth].actual));
  }
  Numbers values;
  for (const Numbers* part : {&predicted, &actual, &low, &high})
    values.insert(values.end(), part->begin(), part->end());
  Scale scale = Scale::Around(std::move(values));
  scale.dates = model.target_format() == v1::CELL_FORMAT_DATE;
  Chart chart(scale, scale);
  chart.Band(predicted, low, high, 0);
  chart.Diagonal();
  chart.Dots(predicted, actual, 0);
  return chart.Figure("Predicted against actual", "predicted mean, of rows in bins",
                      "actual mean, and middle 80%");
}

}  // namespace gpserve::server
