#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "client/plot/pictures.h"

namespace gpserve::client {
namespace {

constexpr size_t kProbabilityPoints = 200;
constexpr size_t kMapCells = 400'000;  // rows times columns of one request
constexpr size_t kMapSide = 160;
constexpr double kTint = 0.55;
constexpr size_t kFewPoints = 600;
constexpr size_t kMostPoints = 2000;

constexpr std::array<uint32_t, 10> kColours = {0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00,
                                               0x56B4E9, 0x7B4FA3, 0x8C564B, 0x555555, 0x9AA500};

uint32_t Colour(size_t index) { return kColours[index % kColours.size()]; }

// The one-character mark of a class in a terminal.
char Letter(size_t index) { return static_cast<char>('a' + (index % 26)); }

int IndexOfLabel(const v1::ModelInfo& model, const std::string& label) {
  std::vector<std::string> labels;
  for (const v1::ClassInfo& info : model.classes()) labels.push_back(info.label());
  const auto found = std::ranges::find(labels, label);
  if (found == labels.end()) {
    throw Failure("{} has no class {}; {}", model.name(), Quoted(label),
                  Alternatives(label, labels));
  }
  return static_cast<int>(found - labels.begin());
}

// The coordinates of the points whose label is this one.
template <typename Labels>
std::vector<Numbers> PointsOf(const std::string& label, const Labels& labels, const Numbers& x,
                              const Numbers& y) {
  std::vector<Numbers> points(2);
  for (int row = 0; row < labels.size(); ++row) {
    if (labels[row] != label) continue;
    points[0].push_back(x.at(row));
    points[1].push_back(y.at(row));
  }
  return points;
}

// Red, green and blue: the colour of the likeliest class, which fades to white as its lead does.
std::vector<Numbers> Shades(const v1::PredictProbaResponse& answer) {
  std::vector<Numbers> channels(3);
  for (int row = 0; row < answer.label_size(); ++row) {
    Numbers shares;
    for (const v1::ClassProbabilities& each : answer.classes())
      shares.push_back(each.probability(row));
    const auto first = std::ranges::max_element(shares);
    const uint32_t colour = Colour(first - shares.begin());
    const double best = std::exchange(*first, 0);
    const double lead = best - std::ranges::max(shares);
    for (unsigned shift = 24; Numbers & channel : channels)
      channel.push_back(std::lerp(255, (colour >> (shift -= 8)) & 0xFFU, kTint * lead));
  }
  return channels;
}

// The file's rows in their own order, so that no class is drawn over another.
void AddObserved(Scene& scene, const std::vector<Axis>& axes, Figure& figure) {
  const v1::ModelInfo& model = scene.model();
  const Numbers x = scene.ObservedAlong(axes[0]);
  const Numbers y = scene.ObservedAlong(axes[1], 1);
  const size_t shown = std::min(x.size(), kMostPoints);
  std::vector<Numbers> points(3);
  for (size_t k = 0; k < shown; ++k) {
    // A step that shares no factor with their number mixes a file that is sorted by class.
    const size_t row = k * 1'000'003 % x.size();
    const std::string& label = scene.Observed(model.target()).text().at(static_cast<int>(row));
    if (label.empty()) continue;
    points[0].push_back(x[row]);
    points[1].push_back(y[row]);
    points[2].push_back(Colour(IndexOfLabel(model, label)));
  }
  // A white rim keeps each point visible on any shade.
  if (shown <= kFewPoints)
    figure.Add({points[0], points[1]}, "points pointtype 7 pointsize 1 linecolor rgb 'white'");
  figure.Add(points, fmt::format("points pointtype 7 pointsize {} linecolor rgb variable",
                                 shown <= kFewPoints ? 0.7 : 0.4));
  // A point that is nowhere puts its class in the key.
  for (size_t index = 0; const v1::ClassInfo& each : model.classes()) {
    const auto beyond = [](const Axis& axis) {
      return Numbers{(3 * axis.values.back()) - (2 * axis.values.front())};
    };
    figure.Add(
        {beyond(axes[0]), beyond(axes[1])},
        fmt::format("points pointtype 7 pointsize 1 linecolor rgb '#{:06x}'", Colour(index++)),
        each.label());
  }
}

std::string Event(const Scene& scene, const PlotOptions& options) {
  return scene.model().target() + (options.label.empty() ? "" : " = " + options.label);
}

}  // namespace

void DrawCurves(Scene& scene, const PlotOptions& options, Figure& figure) {
  const Axis axis = scene.AxisOf(options.x, kProbabilityPoints, options.range, /*even=*/false);
  axis.LayAlong("x", figure);
  v1::PredictProbaRequest asked;
  asked.set_band(figure.in_characters() ? 0 : options.band);
  const v1::PredictProbaResponse answer = scene.Ask(asked, {axis});
  for (int index = 0; index < answer.classes_size(); ++index) {
    if (!options.label.empty() && index != IndexOfLabel(scene.model(), options.label)) continue;
    const v1::ClassProbabilities& each = answer.classes(index);
    const std::string colour = fmt::format("rgb '#{:06x}'", Colour(index));
    if (!axis.categories.empty()) {
      // The classes stand side by side.
      Numbers places = axis.values;
      for (double& place : places)
        place += options.label.empty() ? 0.5 * (((index + 0.5) / answer.classes_size()) - 0.5) : 0;
      if (asked.band() != 0)
        figure.Add(
            {places, ToNumbers(each.probability()), ToNumbers(each.low()), ToNumbers(each.high())},
            "yerrorbars pointsize 0 linewidth 2 linecolor " + colour);
      figure.Add({places, ToNumbers(each.probability())},
                 figure.in_characters() ? fmt::format("points pointtype '{}'", Letter(index))
                                        : "points pointtype 7 pointsize 1.5 linecolor " + colour,
                 each.label());
      continue;
    }
    if (asked.band() != 0) {
      figure.Add({axis.values, ToNumbers(each.low()), ToNumbers(each.high())},
                 "filledcurves fillstyle transparent solid 0.15 noborder fillcolor " + colour);
    }
    figure.Add({axis.values, ToNumbers(each.probability())},
               "lines linewidth 2.5 linecolor " + colour, each.label());
  }
  figure.Label(scene.Title(Event(scene, options), {axis}), axis.column, "probability");

  figure.Span("y", {0, 1});
}

void DrawMap(Scene& scene, const PlotOptions& options, Figure& figure) {
  const v1::ModelInfo& model = scene.model();
  const size_t side = std::clamp<size_t>(
      std::sqrt(kMapCells / static_cast<double>(model.columns_size() + model.classes_size())), 12,
      kMapSide);
  const std::vector<Axis> axes = {scene.AxisOf(options.x, side, options.range, /*even=*/true),
                                  scene.AxisOf(options.y, side, "", /*even=*/true)};
  axes[0].LayAlong("x", figure);
  axes[1].LayAlong("y", figure);
  const v1::PredictProbaResponse answer = scene.Ask(v1::PredictProbaRequest(), axes);
  Numbers x;
  Numbers y;
  for (const double value : axes[1].values) {
    x.insert(x.end(), axes[0].values.begin(), axes[0].values.end());
    y.resize(x.size(), value);
  }

  const bool lettered = figure.in_characters() && options.label.empty();
  if (!options.label.empty()) {
    const auto& chosen = answer.classes().at(IndexOfLabel(model, options.label));
    figure.AddShading({x, y, ToNumbers(chosen.probability())}, "probability");
  } else if (!lettered) {
    const std::vector<Numbers> shades = Shades(answer);
    figure.Add({x, y, shades[0], shades[1], shades[2]}, "rgbimage");
  }
  for (int index = 0; lettered && index < model.classes_size(); ++index) {
    const std::string& label = model.classes(index).label();
    figure.Add(PointsOf(label, answer.label(), x, y),
               fmt::format("points pointtype '{}'", Letter(index)), label);
  }
  if (!figure.in_characters()) AddObserved(scene, axes, figure);
  figure.Label(scene.Title(Event(scene, options), axes), options.x, options.y);
}

}  // namespace gpserve::client
