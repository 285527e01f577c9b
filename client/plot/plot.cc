#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "client/plot/pictures.h"

namespace gpserve::client {
namespace {

constexpr double kLeastRelevance = 0.02;

struct Kind {
  std::string_view name;
  void (*draw)(Scene&, const PlotOptions&, Figure&);
  size_t axes;
  bool for_classifier;
  bool for_density;
};

// Without --kind, the first that suits the model and has the right number of axes is drawn.
constexpr std::array<Kind, 7> kKinds = {{{"density", DrawDensity, 0, false, true},
                                         {"survival", DrawSurvival, 0, false, true},
                                         {"fan", DrawFan, 1, false, true},
                                         {"heat", DrawHeat, 1, false, true},
                                         {"map", DrawMap, 2, true, false},
                                         {"curves", DrawCurves, 1, true, false},
                                         {"calibration", DrawCalibration, 0, true, true}}};

size_t WantedAxes(const Scene& scene, const PlotOptions& options) {
  if (!options.y.empty()) return 2;
  if (!options.x.empty()) return 1;
  const std::vector<std::string>& free = scene.free_columns();
  // A map over a column that hardly matters shows less than curves do.
  const bool two_matter = scene.is_classifier() && free.size() > 1 &&
                          scene.Predictor(free[1]).relevance() > kLeastRelevance;
  return std::min<size_t>(free.size(), two_matter ? 2 : 1);
}

const Kind& ChooseKind(const Scene& scene, const PlotOptions& options) {
  std::vector<std::string> suitable;
  for (const Kind& kind : kKinds) {
    if (!(scene.is_classifier() ? kind.for_classifier : kind.for_density)) continue;
    if (options.kind.empty() ? kind.axes == WantedAxes(scene, options)
                             : kind.name == options.kind) {
      return kind;
    }
    suitable.emplace_back(kind.name);
  }
  if (options.kind.empty())
    throw Failure("--y is for a classifier's map; a density takes only --x");
  throw Failure("{} has no picture of kind {}; {}", scene.model().name(), Quoted(options.kind),
                Alternatives(options.kind, suitable));
}

// Spells each axis as the model does, and gives any that the user left open the most relevant
// predictor that is still free.
void ChooseAxes(const Scene& scene, const Kind& kind, PlotOptions& options) {
  const std::array axes = {&options.x, &options.y};
  for (std::string* axis : std::span(axes).first(kind.axes)) {
    if (!axis->empty()) *axis = scene.Predictor(*axis).name();
  }
  for (size_t i = 0; i < kind.axes; ++i) {
    for (const std::string& column : scene.free_columns()) {
      if (axes[i]->empty() && column != options.x && column != options.y) *axes[i] = column;
    }
    if (axes[i]->empty() || options.x == options.y) {
      throw Failure("a picture of kind {} needs {} to vary", kind.name,
                    Counted(kind.axes, "predictor"));
    }
  }
}

}  // namespace

void DrawCalibration(Scene& scene, const PlotOptions& /*options*/, Figure& figure) {
  const v1::EvaluateResponse result = scene.Evaluate();
  Numbers predicted;
  Numbers observed;
  Numbers chance;  // two standard errors of a share, were the model right
  const auto add = [&](double probability, double share, uint64_t rows) {
    predicted.push_back(probability);
    observed.push_back(share);
    chance.push_back(2 * std::sqrt(probability * (1 - probability) / rows));
  };
  for (const v1::CalibrationBin& bin : result.scores().calibration()) {
    add(bin.predicted(), bin.observed(), bin.rows());
  }
  for (const v1::Coverage& coverage : result.scores().coverage()) {
    add(coverage.level(), coverage.observed(), result.rows());
  }
  figure.Add({{0, 1}, {0, 1}}, "lines dashtype 2 linecolor rgb '#888888'", "perfect");
  if (!figure.in_characters()) {
    figure.Add({predicted, predicted, chance}, "yerrorbars pointsize 0 linecolor rgb '#888888'",
               "within chance");
  }
  figure.Add({predicted, observed}, "linespoints pointtype 7 linewidth 2 linecolor rgb '#08519c'",
             scene.model().name());
  const std::string of_class = result.positive().empty() ? "" : " of " + result.positive();
  figure.Label(
      "Calibration on " + Counted(result.rows(), "row"),
      scene.is_classifier() ? "predicted probability" + of_class : "probability of the interval",
      "observed share");
  figure.Span("x", {0, 1});
  figure.Span("y", {0, 1.02});
}

void Plot(const Common& common, const Question& question, PlotOptions options) {
  Figure figure(options.output);
  Scene scene(common.endpoint, question);
  if (!scene.model().targets().empty()) {
    if (!options.kind.empty() && options.kind != "joint")
      throw Failure("{} has several targets, so its only kind of picture is joint",
                    scene.model().name());
    DrawJoint(scene, options, figure);
    return figure.Draw();
  }
  if (options.kind.empty() && options.x.empty() && !scene.model().options().censored().empty())
    options.kind = "survival";
  const Kind& kind = ChooseKind(scene, options);
  ChooseAxes(scene, kind, options);
  kind.draw(scene, options, figure);
  figure.Draw();
}

}  // namespace gpserve::client
