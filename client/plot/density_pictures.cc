#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "client/plot/pictures.h"

namespace gpserve::client {
namespace {

constexpr size_t kCurvePoints = 400;
constexpr size_t kHeatPoints = 200;
constexpr std::string_view kLine = "lines linewidth 2.5 linecolor rgb '#08519c'";
constexpr std::string_view kDots = "points pointtype 7 pointsize 0.55 linecolor rgb '#50202020'";

// From the widest to the narrowest, with its colour.
constexpr std::array<std::pair<double, std::string_view>, 3> kFan = {
    {{0.95, "#deebf7"}, {0.8, "#b3d3ea"}, {0.5, "#7db8dc"}}};

// Values of the target that cover the model's distributions and the file's rows.
Numbers TargetGrid(Scene& scene, const std::vector<Axis>& axes, size_t points) {
  v1::ConditionalDensityRequest asked;
  for (const double level : {0.01, 0.99}) asked.add_quantiles(level);
  Numbers values = ToNumbers(scene.Observed(scene.model().target()).numbers());
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  const v1::ConditionalDensityResponse answer = scene.Ask(asked, axes);
  for (const v1::Quantile& quantile : answer.quantiles()) {
    values.insert(values.end(), quantile.value().begin(), quantile.value().end());
  }
  const auto [low, high] = std::ranges::minmax(values);
  const double margin = high > low ? 0.08 * (high - low) : 1;
  return EvenlySpaced(low - margin, high + margin, points);
}

void AddBand(const Numbers& x, const Numbers& low, const Numbers& high, std::string_view colour,
             const std::string& title, Figure& figure) {
  if (!figure.in_characters()) {
    return figure.Add({x, low, high}, fmt::format("filledcurves fillcolor rgb '{}'", colour),
                      title);
  }
  figure.Add({x, low}, "points pointtype '.'", title);
  figure.Add({x, high}, "points pointtype '.'");
}

void AddLine(const Numbers& x, const Numbers& y, const std::string& title, Figure& figure) {
  figure.Add({x, y}, figure.in_characters() ? "lines linetype 1" : kLine, title);
}

// Lays the file's rows over a picture of the target along one predictor, and labels it.
void FinishAlong(const Axis& axis, Scene& scene, Figure& figure) {
  const std::string& target = scene.model().target();
  figure.Add({ToNumbers(scene.Observed(axis.column).numbers()),
              ToNumbers(scene.Observed(target).numbers())},
             figure.in_characters() ? "points pointtype 'o'" : kDots, "data");
  figure.Label(scene.Title(target, {axis}), axis.column, target);
  figure.Span("x", axis.values);
}

}  // namespace

void DrawDensity(Scene& scene, const PlotOptions& options, Figure& figure) {
  const Numbers y = TargetGrid(scene, {}, kCurvePoints);
  v1::ConditionalDensityRequest asked;
  asked.mutable_grid()->Assign(y.begin(), y.end());
  asked.set_band(options.band);
  const v1::ConditionalDensityResponse answer = scene.Ask(asked, {});
  const v1::DensityValues& curve = answer.curves().at(0);
  if (options.band != 0) {
    AddBand(y, ToNumbers(curve.density_low()), ToNumbers(curve.density_high()), "#c6dbef",
            fmt::format("{:g}% credible band", 100 * options.band), figure);
  }
  AddLine(y, ToNumbers(curve.density()), "density", figure);

  const double peak = std::ranges::max(curve.density());
  for (const v1::PointMass& mass : answer.masses()) {
    figure.Add(
        {{mass.value()}, {peak}}, "impulses linewidth 3",
        fmt::format("mass of {:.2f} at {}", mass.probability().at(0), Rounded(mass.value())));
  }
  const std::string& target = scene.model().target();
  const Numbers observed = ToNumbers(scene.Observed(target).numbers());
  figure.Add({observed, Numbers(observed.size(), 0.03 * peak)},
             figure.in_characters() ? "points pointtype '|'" : "impulses linecolor rgb '#202020'",
             "data");
  figure.Label(scene.Title(target, {}), target, "density");
  figure.Span("x", y);
  figure.Set("yrange [0:]");
}

void DrawFan(Scene& scene, const PlotOptions& options, Figure& figure) {
  const Axis axis = scene.AxisOf(options.x, kCurvePoints);
  v1::ConditionalDensityRequest asked;
  for (const auto& [mass, colour] : kFan) {
    for (const double side : {-1, 1}) asked.add_quantiles((1 + (side * mass)) / 2);
  }
  asked.add_quantiles(0.5);
  const v1::ConditionalDensityResponse answer = scene.Ask(asked, {axis});
  int next = 0;
  const auto quantile = [&] { return ToNumbers(answer.quantiles().at(next++).value()); };
  for (const auto& [mass, colour] : kFan) {
    const Numbers low = quantile();
    const Numbers high = quantile();
    if (figure.in_characters() && mass != kFan.front().first) continue;  // no room for more
    AddBand(axis.values, low, high, colour, fmt::format("{:g}%", 100 * mass), figure);
  }
  AddLine(axis.values, quantile(), "median", figure);
  FinishAlong(axis, scene, figure);
}

void DrawHeat(Scene& scene, const PlotOptions& options, Figure& figure) {
  const Axis axis = scene.AxisOf(options.x, kHeatPoints);
  const Numbers y = TargetGrid(scene, {axis}, kHeatPoints);
  v1::ConditionalDensityRequest asked;
  asked.mutable_grid()->Assign(y.begin(), y.end());
  const v1::ConditionalDensityResponse answer = scene.Ask(asked, {axis});

  // Each column is scaled to its own peak, or the narrow ones would outshine the rest.
  std::vector<Numbers> pixels(3);
  for (int column = 0; column < answer.curves_size(); ++column) {
    const auto& density = answer.curves(column).density();
    const double peak = std::ranges::max(density);
    pixels[0].insert(pixels[0].end(), y.size(), axis.values.at(column));
    pixels[1].insert(pixels[1].end(), y.begin(), y.end());
    for (const double value : density) pixels[2].push_back(peak > 0 ? value / peak : 0);
  }
  figure.AddShading(pixels, "density, as a share of its peak");
  FinishAlong(axis, scene, figure);
  figure.Span("y", y);
}

}  // namespace gpserve::client
