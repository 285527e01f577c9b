#include <algorithm>
#include <cmath>

#include "client/output/description.h"
#include "client/plot/pictures.h"

namespace gpserve::client {
namespace {

constexpr uint32_t kJointSamples = 60'000;
constexpr size_t kJointCells = 80;  // along each axis

// One target's side of the picture, and the cell of each of its samples.
struct JointSide {
  Axis axis;
  std::vector<size_t> cells = {};  // beyond the axis for a sample that is
  bool smooth = false;
};

// The indices of the two targets.
std::pair<int, int> ChooseTargets(const v1::ModelInfo& model, const PlotOptions& options) {
  const std::vector<std::string> names = files::TargetsOf({}, model);
  const auto index_of = [&](const std::string& name) {
    if (name.empty()) return -1;
    if (const std::optional<size_t> index = Header(names, {}).Find(name))
      return static_cast<int>(*index);
    throw Failure("{} has no target {}; {}", model.name(), Quoted(name), Alternatives(name, names));
  };
  int x = index_of(options.x);
  int y = index_of(options.y);
  if (x < 0) x = y == 0 ? 1 : 0;
  if (y < 0) y = x == 0 ? 1 : 0;
  if (x == y) throw Failure("--x and --y must name two different targets");
  return {x, y};
}

// The cells span nearly all the samples. Those of a rounded target hold whole numbers of its steps.
JointSide SideOf(const v1::ModelInfo& target, const v1::TargetAnswer& answer,
                 const std::string& range) {
  const Numbers samples = ToNumbers(answer.density().samples().at(0).values());
  JointSide side{
      {.column = target.target(), .values = {}, .dates = IsDate(target, target.target())}};
  double first = 0;
  double width = 1;
  size_t count = target.classes_size();
  for (const v1::ClassInfo& each : target.classes()) side.axis.categories.push_back(each.label());
  if (count == 0) {
    Numbers sorted = samples;
    std::ranges::sort(sorted);
    const size_t tail = sorted.size() / 300;
    const auto [low, high] = range.empty()
                                 ? std::pair(sorted.at(tail), sorted.at(sorted.size() - 1 - tail))
                                 : ParseRange(range);
    const double margin = range.empty() ? 0.1 * (high - low) : 0;
    const double step = target.rounding_step();
    width = high > low ? (high - low + (2 * margin)) / kJointCells : std::max(step, 1.0);
    side.smooth = step < width && high > low;
    if (step > 0) width = step * std::ceil(width / step);
    first = low - (width * std::ceil(margin / width));
    // No edge of a cell may lie on a value that the target can take.
    if (step > 0)
      first = sorted.front() + (step * std::round((first - sorted.front()) / step)) +
              ((width - step) / 2);
    count = 2 + static_cast<size_t>((high + margin - first) / width);
  }
  for (size_t k = 0; k < count; ++k)
    side.axis.values.push_back(first + (width * static_cast<double>(k)));
  for (const double sample : samples) {
    const double cell = std::round((sample - first) / width);
    side.cells.push_back(cell >= 0 && cell < static_cast<double>(count) ? static_cast<size_t>(cell)
                                                                        : count);
  }
  return side;
}

// Shares each count with its neighbours along one side, which lie `stride` apart.
void Smooth(const JointSide& side, size_t stride, Numbers& counts) {
  const size_t length = side.axis.values.size();
  for (int pass = 0; side.smooth && pass < 3; ++pass) {
    const Numbers before = counts;
    for (size_t i = 0; i < counts.size(); ++i) {
      const size_t place = i / stride % length;
      counts[i] = (2 * before[i]) + before[place > 0 ? i - stride : i] +
                  before[place + 1 < length ? i + stride : i];
    }
  }
}

void LaySide(const JointSide& side, std::string_view name, Figure& figure) {
  const Numbers& values = side.axis.values;
  if (!side.axis.categories.empty()) return figure.UseCategories(name, side.axis.categories);
  const double half = (values[1] - values[0]) / 2;
  const Numbers ends = {values.front() - half, values.back() + half};
  if (side.axis.dates) figure.UseDates(name, ends);
  figure.Span(name, ends);
}

}  // namespace

// A smoothed histogram of joint samples serves for any two targets, of numbers or of classes.
void DrawJoint(Scene& scene, const PlotOptions& options, Figure& figure) {
  const auto [of_x, of_y] = ChooseTargets(scene.model(), options);
  v1::ConditionalDensityRequest asked;
  asked.set_samples(kJointSamples);
  const v1::ConditionalDensityResponse answer = scene.Ask(asked, {});
  const JointSide x = SideOf(scene.model().targets(of_x), answer.targets().at(of_x), options.range);
  const JointSide y = SideOf(scene.model().targets(of_y), answer.targets().at(of_y), "");
  const size_t height = y.axis.values.size();
  Numbers counts(x.axis.values.size() * height);
  for (size_t i = 0; i < x.cells.size(); ++i) {
    if (x.cells[i] < x.axis.values.size() && y.cells.at(i) < height)
      ++counts[(x.cells[i] * height) + y.cells[i]];
  }
  Smooth(x, height, counts);
  Smooth(y, 1, counts);

  const double peak = std::max(std::ranges::max(counts), 1.0);
  std::vector<Numbers> pixels(3);
  for (size_t i = 0; i < counts.size(); ++i) {
    pixels[0].push_back(x.axis.values[i / height]);
    pixels[1].push_back(y.axis.values[i % height]);
    pixels[2].push_back(counts[i] / peak);
  }
  LaySide(x, "x", figure);
  LaySide(y, "y", figure);
  figure.AddShading(pixels, "density, as a share of its peak");
  figure.Add({scene.ObservedAlong(x.axis, 0), scene.ObservedAlong(y.axis, 1)},
             figure.in_characters() ? "points pointtype 'o'"
                                    : "points pointtype 7 pointsize 0.3 linecolor rgb '#b0202020'",
             "all the file's rows");
  figure.Label(scene.Title(x.axis.column + ", " + y.axis.column, {}), x.axis.column, y.axis.column);
}

}  // namespace gpserve::client
