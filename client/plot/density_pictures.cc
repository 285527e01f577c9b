#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "client/input/cells.h"
#include "client/output/sheet.h"
#include "client/plot/layers.h"
#include "client/plot/pictures.h"

namespace gpserve::client {
namespace {

constexpr size_t kCurvePoints = 400;
constexpr size_t kHeatPoints = 200;
constexpr size_t kTimePoints = 1500;  // which may have many cycles
constexpr double kMostBars = 80;
constexpr std::string_view kMass = "linewidth 3 linecolor rgb '#d95f02'";
constexpr std::string_view kDots = "points pointtype 7 pointsize 0.55 linecolor rgb '#50202020'";

constexpr std::string_view kFaintDots =
    "points pointtype 7 pointsize 0.3 linecolor rgb '#b0202020'";
constexpr size_t kFewDots = 1000;
// From the widest to the narrowest, with its colour.
constexpr std::array<std::pair<double, std::string_view>, 3> kFan = {
    {{0.95, "#deebf7"}, {0.8, "#b3d3ea"}, {0.5, "#7db8dc"}}};

std::string TargetText(const Scene& scene, double value) {
  return scene.has_target_of_dates() ? FormatDate(value) : Rounded(value);
}

// The quantiles of an answer, and the targets of the file's rows.
Numbers ValuesToShow(Scene& scene, const v1::ConditionalDensityResponse& answer) {
  Numbers values = ToNumbers(scene.Observed(scene.model().target()).numbers());
  for (const v1::Quantile& quantile : answer.quantiles())
    values.insert(values.end(), quantile.value().begin(), quantile.value().end());
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  return values;
}

Numbers GridAround(const Numbers& values, size_t points) {
  const auto [low, high] = std::ranges::minmax(values);
  const double margin = high > low ? 0.08 * (high - low) : 1;
  return EvenlySpaced(low - margin, high + margin, points);
}

// Values of the target that cover the model's distributions and the file's rows.
Numbers TargetGrid(Scene& scene, const std::vector<Axis>& axes, size_t points) {
  v1::ConditionalDensityRequest asked;
  for (const double level : {0.01, 0.99}) asked.add_quantiles(level);
  return GridAround(ValuesToShow(scene, scene.Ask(asked, axes)), points);
}

// A rounded target with few values gets a bar for each. Empty if it has more.
Numbers BarsWithin(Scene& scene, const Numbers& range) {
  const double step = scene.model().rounding_step();
  if (step == 0 || range.back() - range.front() > kMostBars * step) return {};
  v1::ConditionalDensityRequest asked;
  asked.add_quantiles(1e-5);
  const double lowest = scene.Ask(asked, {}).quantiles().at(0).value().at(0);
  // A count has no bars below 0.
  const double from = lowest >= 0 ? std::max(range.front(), 0.0) : range.front();
  const double first = lowest + (step * std::ceil((from - lowest) / step));
  Numbers points;
  for (int k = 0; first + (k * step) <= range.back() && k <= kMostBars; ++k)
    points.push_back(first + (k * step));
  return points;
}

// The jump of the distribution function at each point is its probability, whether or not it is a
// mass.
void DrawBars(const Numbers& points, Scene& scene, Figure& figure) {
  const double step = scene.model().rounding_step();
  const std::string& target = scene.model().target();
  v1::ConditionalDensityRequest asked;
  asked.add_grid(points.front() - (step / 2));
  for (const double point : points) asked.add_grid(point + (step / 2));
  const v1::ConditionalDensityResponse answer = scene.Ask(asked, {});
  const auto& cdf = answer.curves().at(0).cdf();
  Numbers probabilities(points.size());
  std::transform(cdf.begin() + 1, cdf.end(), cdf.begin(), probabilities.begin(), std::minus());
  scene.LayTargetAlong("x", {points.front() - (0.6 * step), points.back() + (0.6 * step)}, figure);
  figure.SetBoxWidth(0.8 * step);
  figure.Add({points, probabilities},
             figure.in_characters() ? "impulses"
                                    : "boxes fillstyle solid noborder fillcolor rgb '#7db8dc'",
             "probability");

  const Numbers observed = ToNumbers(scene.Observed(target).numbers());
  const auto known =
      static_cast<double>(std::ranges::count_if(observed, [](double y) { return !std::isnan(y); }));
  Numbers shares;
  for (const double point : points) {
    const auto rows =
        std::ranges::count_if(observed, [&](double y) { return std::abs(y - point) < step / 2; });
    shares.push_back(rows > 0 ? static_cast<double>(rows) / known : NAN);
  }
  if (known > 0)
    figure.Add({points, shares},
               figure.in_characters() ? "points pointtype 'o'"
                                      : "points pointtype 7 linecolor rgb '#202020'",
               "share of all the file's rows");
  figure.Label(scene.Title(target, {}), target, "probability");
  if (step >= 1 && !scene.has_target_of_dates())
    figure.Set(
        fmt::format("xtics {:.16e}", step * std::ceil(static_cast<double>(points.size()) / 16)));
  figure.Set("yrange [0:]");
}

Axis AxisAlongX(const Scene& scene, const PlotOptions& options, size_t points, bool even,
                Figure& figure) {
  Axis axis = scene.AxisOf(options.x, points, options.range, even);
  axis.LayAlong("x", figure);
  return axis;
}

// If a few far values would flatten the fan, the target's axis turns logarithmic.
void TameOutliers(Numbers values, Figure& figure) {
  constexpr double kFlattened = 6;  // the height of the picture, over that of the usual values
  std::ranges::sort(values);
  const auto at = [&](double level) {
    return values.at(static_cast<size_t>(level * static_cast<double>(values.size() - 1)));
  };
  const double usual = at(0.9) - at(0.1);
  if (usual <= 0 || at(1) - at(0) < kFlattened * usual) return;
  const double knee = at(0.1) > 0 ? at(0.1) / 2 : usual / 10;
  const double low = std::asinh(at(0) / knee);
  const double high = std::asinh(at(1) / knee);
  const Numbers ends = {knee * std::sinh(std::lerp(low, high, -0.03)),
                        knee * std::sinh(std::lerp(low, high, 1.03))};
  figure.UseLogarithms("y", knee, ends);
  figure.Span("y", ends);
}

// Lays the file's rows over a picture of the target along one predictor, and labels it.
void FinishAlong(const Axis& axis, Scene& scene, Figure& figure) {
  for (const v1::PointMassInfo& mass : scene.model().masses()) {
    figure.Add({{axis.values.front(), axis.values.back()}, Numbers(2, mass.value())},
               fmt::format("lines {}", kMass), "mass at " + TargetText(scene, mass.value()));
  }
  const std::string& target = scene.model().target();
  const Numbers places = scene.ObservedAlong(axis);
  const std::string_view dots = places.size() > kFewDots ? kFaintDots : kDots;
  figure.Add({places, ToNumbers(scene.Observed(target).numbers())},
             figure.in_characters() ? "points pointtype 'o'" : dots, "data");
  figure.Label(scene.Title(target, {axis}), axis.column, target);
}

}  // namespace

void DrawDensity(Scene& scene, const PlotOptions& options, Figure& figure) {
  Numbers y = TargetGrid(scene, {}, kCurvePoints);
  if (!options.range.empty()) {
    const auto [from, to] = ParseRange(options.range);
    y = EvenlySpaced(from, to, kCurvePoints);
  }
  if (const Numbers bars = BarsWithin(scene, y); !bars.empty())
    return DrawBars(bars, scene, figure);
  scene.LayTargetAlong("x", y, figure);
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
    // A probability is no density, so it has an axis of its own.
    figure.Set("y2range [0:1]");
    figure.Set("y2tics");
    figure.Add({{mass.value()}, {mass.probability().at(0)}},
               fmt::format("impulses {} axes x1y2", kMass),
               fmt::format("mass of {:.2f} at {}", mass.probability().at(0),
                           TargetText(scene, mass.value())));
  }
  const std::string& target = scene.model().target();
  const Numbers observed = ToNumbers(scene.Observed(target).numbers());
  figure.Add({observed, Numbers(observed.size(), 0.03 * peak)},
             figure.in_characters() ? "points pointtype '|'" : "impulses linecolor rgb '#202020'",
             "data");
  figure.Label(scene.Title(target, {}), target, "density");
  figure.Set("yrange [0:]");
}

void DrawFan(Scene& scene, const PlotOptions& options, Figure& figure) {
  const Axis axis = AxisAlongX(
      scene, options, options.x == scene.model().time_column() ? kTimePoints : kCurvePoints,
      /*even=*/false, figure);
  v1::ConditionalDensityRequest asked;
  for (const auto& [mass, colour] : kFan) {
    for (const double side : {-1, 1}) asked.add_quantiles((1 + (side * mass)) / 2);
  }
  asked.add_quantiles(0.5);
  const v1::ConditionalDensityResponse answer = scene.Ask(asked, {axis});
  const Numbers shown = ValuesToShow(scene, answer);
  scene.has_target_of_dates() ? scene.LayTargetAlong("y", GridAround(shown, 2), figure)
                              : TameOutliers(shown, figure);
  int next = 0;
  const auto quantile = [&] { return ToNumbers(answer.quantiles().at(next++).value()); };
  for (const auto& [mass, colour] : kFan) {
    const Numbers low = quantile();
    const Numbers high = quantile();
    if (figure.in_characters() && mass != kFan.front().first) continue;  // no room for more
    (axis.categories.empty() ? AddBand : AddBoxes)(axis.values, low, high, colour,
                                                   fmt::format("{:g}%", 100 * mass), figure);
  }
  const Numbers median = quantile();
  axis.categories.empty() ? AddLine(axis.values, median, "median", figure)
                          : AddBoxes(axis.values, median, median, "#08519c", "median", figure);
  FinishAlong(axis, scene, figure);
}

void DrawHeat(Scene& scene, const PlotOptions& options, Figure& figure) {
  const Axis axis = AxisAlongX(scene, options, kHeatPoints, /*even=*/true, figure);
  const Numbers y = TargetGrid(scene, {axis}, kHeatPoints);
  scene.LayTargetAlong("y", y, figure);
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
}

}  // namespace gpserve::client
