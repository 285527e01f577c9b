#include <algorithm>
#include <cmath>
#include <map>

#include "client/plot/layers.h"
#include "client/plot/pictures.h"

namespace gpserve::client {
namespace {

constexpr size_t kPoints = 200;
constexpr size_t kMostAveraged = 1000;

// The corners of the Kaplan-Meier curve of the file's rows.
std::vector<Numbers> KaplanMeier(Scene& scene, double from) {
  const std::string& marks = scene.model().options().censored();
  struct Exits {
    double all = 0;
    double events = 0;
  };
  std::map<double, Exits> exits;
  double at_risk = 0;
  for (int row = 0; const double duration : scene.Observed(scene.model().target()).numbers()) {
    const bool censored = !marks.empty() && scene.Observed(marks).numbers().at(row++) == 1;
    if (std::isnan(duration)) continue;
    ++exits[duration].all;
    exits[duration].events += censored ? 0 : 1;
    ++at_risk;
  }
  std::vector<Numbers> corners = {{from}, {1}};
  for (const auto& [duration, each] : exits) {
    corners[0].push_back(duration);
    corners[1].push_back(corners[1].back() * (1 - (each.events / at_risk)));
    at_risk -= each.all;
  }
  return corners;
}

Numbers MeanSurvival(const v1::ConditionalDensityResponse& answer) {
  Numbers survival(kPoints, 1);
  for (const v1::DensityValues& curve : answer.curves()) {
    for (int k = 0; double& each : survival) each -= curve.cdf().at(k++) / answer.curves_size();
  }
  return survival;
}

}  // namespace

void DrawSurvival(Scene& scene, const PlotOptions& options, Figure& figure) {
  const std::string& target = scene.model().target();
  Numbers ends = ToNumbers(scene.Observed(target).numbers());
  std::erase_if(ends, [](double value) { return std::isnan(value); });
  const bool has_rows = !ends.empty();
  if (!has_rows) {
    v1::ConditionalDensityRequest asked;
    for (const double level : {0.001, 0.9}) asked.add_quantiles(level);
    const v1::ConditionalDensityResponse answer = scene.Ask(asked, {});
    for (const v1::Quantile& quantile : answer.quantiles()) ends.push_back(quantile.value().at(0));
  }
  const double least = std::ranges::min(ends);
  const double start = scene.has_target_of_dates() ? least : std::min(least, 0.0);
  const auto [from, to] =
      options.range.empty() ? std::pair(start, std::ranges::max(ends)) : ParseRange(options.range);
  const Numbers times = EvenlySpaced(from, to, kPoints);
  scene.LayTargetAlong("x", times, figure);
  v1::ConditionalDensityRequest asked;
  asked.mutable_grid()->Assign(times.begin(), times.end());

  if (has_rows) {
    figure.Add(KaplanMeier(scene, from),
               figure.in_characters() ? "points pointtype 'o'" : "steps linecolor rgb '#202020'",
               "the file's rows: Kaplan-Meier");
    figure.Add({times, MeanSurvival(scene.AskOfObserved(asked, kMostAveraged))},
               figure.in_characters() ? "points pointtype '.'"
                                      : "lines linewidth 2 dashtype 2 linecolor rgb '#d95f02'",
               "the model's mean over them");
  }
  AddLine(times, MeanSurvival(scene.Ask(asked, {})), "the row in the title", figure);
  figure.Label(scene.Title(target + " > t", {}), "t", "survival");
  figure.Span("y", {0, 1.02});
}

}  // namespace gpserve::client
