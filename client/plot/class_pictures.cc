#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "client/plot/pictures.h"

namespace gpserve::client {
namespace {

constexpr size_t kCurvePoints = 200;
constexpr size_t kMapCells = 400'000;  // rows times columns of one request
constexpr size_t kMapSide = 160;
constexpr double kTint = 0.45;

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

// One channel of the classes' colours, mixed by probability and paled to let the data show.
Numbers MixedChannel(const v1::PredictProbaResponse& answer, int shift) {
  Numbers channel(answer.label_size(), 255 * (1 - kTint));
  for (int index = 0; index < answer.classes_size(); ++index) {
    const double strength = kTint * ((Colour(index) >> shift) & 0xFFU);
    std::ranges::transform(channel, answer.classes(index).probability(), channel.begin(),
                           [&](double sum, double share) { return sum + (strength * share); });
  }
  return channel;
}

std::string Event(const Scene& scene, const PlotOptions& options) {
  return scene.model().target() + (options.label.empty() ? "" : " = " + options.label);
}

}  // namespace

void DrawCurves(Scene& scene, const PlotOptions& options, Figure& figure) {
  const Axis axis = scene.AxisOf(options.x, kCurvePoints, options.range);
  axis.LayAlongX(figure);
  v1::PredictProbaRequest asked;
  asked.set_band(figure.in_characters() ? 0 : options.band);
  const v1::PredictProbaResponse answer = scene.Ask(asked, {axis});
  for (int index = 0; index < answer.classes_size(); ++index) {
    if (!options.label.empty() && index != IndexOfLabel(scene.model(), options.label)) continue;
    const v1::ClassProbabilities& each = answer.classes(index);
    const std::string colour = fmt::format("rgb '#{:06x}'", Colour(index));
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
  const std::vector<Axis> axes = {scene.AxisOf(options.x, side, options.range),
                                  scene.AxisOf(options.y, side)};
  axes[0].LayAlongX(figure);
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
    figure.Add({x, y, MixedChannel(answer, 16), MixedChannel(answer, 8), MixedChannel(answer, 0)},
               "rgbimage");
  }
  const Numbers observed_x = ToNumbers(scene.Observed(options.x).numbers());
  const Numbers observed_y = ToNumbers(scene.Observed(options.y).numbers());
  if (!figure.in_characters()) {  // A white rim keeps each point visible on any shade.
    figure.Add({observed_x, observed_y}, "points pointtype 7 pointsize 1 linecolor rgb 'white'");
  }
  for (int index = 0; index < model.classes_size(); ++index) {
    const std::string& label = model.classes(index).label();
    if (lettered) {
      figure.Add(PointsOf(label, answer.label(), x, y),
                 fmt::format("points pointtype '{}'", Letter(index)), label);
    } else if (!figure.in_characters()) {
      // A point that is nowhere keeps the class in the key when there are no rows to show.
      auto points = PointsOf(label, scene.Observed(model.target()).text(), observed_x, observed_y);
      for (size_t i = 0; i < axes.size(); ++i) {
        points[i].push_back((2 * axes[i].values.back()) - axes[i].values.front());
      }
      figure.Add(
          points,
          fmt::format("points pointtype 7 pointsize 0.7 linecolor rgb '#{:06x}'", Colour(index)),
          label);
    }
  }
  figure.Label(scene.Title(Event(scene, options), axes), options.x, options.y);

  figure.Span("y", axes[1].values);
}

}  // namespace gpserve::client
