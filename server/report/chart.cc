#include "server/report/chart.h"

#include <algorithm>
#include <cmath>

#include "absl/time/civil_time.h"
#include "fmt/format.h"
#include "server/base/shortened.h"

namespace gpserve::server {
namespace {

constexpr double kWidth = 440;
constexpr double kHeight = 300;
constexpr double kRight = kWidth - 22;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 46;
constexpr size_t kLongestTick = 21;  // bytes
constexpr double kLongTail = 15;     // times the distance from the least value to the median

// The nearest of 1, 2 and 5 times a power of ten.
double Nice(double size) {
  const double power = std::pow(10, std::floor(std::log10(size)));
  const double leading = size / power;
  if (leading < 1.5) return power;
  if (leading < 3.5) return 2 * power;
  return (leading < 7.5 ? 5 : 10) * power;
}

std::string DateOf(double days) {
  return absl::FormatCivilTime(absl::CivilDay(1970, 1, 1) +
                               std::lround(std::clamp(days, -1e9, 1e9)));
}

Html Text(double x, double y, std::string_view attributes, const Html& text) {
  return Html::Element(fmt::format("text x='{:.1f}' y='{:.1f}' {}", x, y, attributes), text);
}

}  // namespace

Scale Scale::Of(double low, double median, double high) {
  if (!(high > low)) return {low - 1, low + 1};
  return {low, high, median > low && high - median > kLongTail * (median - low) ? median - low : 0};
}

Scale Scale::Around(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return {};
  std::ranges::sort(values);
  Scale scale = Of(values.front(), values[values.size() / 2], values.back());
  std::tie(scale.low, scale.high) = std::pair(scale.ValueAt(-0.04), scale.ValueAt(1.04));
  return scale;
}

Scale Scale::OfCategories(const std::vector<std::string>& labels) {
  return {.low = static_cast<double>(labels.size()) - 0.5, .high = -0.5, .labels = labels};
}

double Scale::PlaceOf(double value) const {
  if (knee > 0) return std::asinh((value - low) / knee) / std::asinh((high - low) / knee);
  return (value - low) / (high - low);
}

double Scale::ValueAt(double place) const {
  if (knee > 0 && place != 1)
    return low + (knee * std::sinh(place * std::asinh((high - low) / knee)));
  return std::lerp(low, high, place);
}

std::vector<Scale::Tick> Scale::Ticks() const {
  std::vector<Tick> ticks;
  for (const std::string& label : labels)
    ticks.push_back({static_cast<double>(ticks.size()), Shortened(label, kLongestTick, "…")});
  if (!ticks.empty()) return ticks;
  const double step = Nice((high - low) / (dates ? 3 : 5));
  for (int k = 0; k < 10; ++k) {
    const double rough = ValueAt((k + 0.3) / 5);
    const double value =
        knee > 0 ? std::copysign(Nice(std::abs(rough)), rough) : step * (std::ceil(low / step) + k);
    const bool apart = ticks.empty() || PlaceOf(value) > PlaceOf(ticks.back().value) + 0.08;
    if (value >= low && PlaceOf(value) < 1 + 1e-9 && apart)
      ticks.push_back({value, dates ? DateOf(value) : fmt::format("{:.8g}", value + 0.0)});
  }
  return ticks;
}

Chart::Chart(Scale x, Scale y) : x_(std::move(x)), y_(std::move(y)) {
  size_t widest = 0;
  for (const Scale::Tick& tick : y_.Ticks()) widest = std::max(widest, tick.label.size());
  left_ = (y_.labels.empty() ? 30 : 12) + (7 * static_cast<double>(widest));
}

double Chart::X(double value) const { return std::lerp(left_, kRight, x_.PlaceOf(value)); }
double Chart::Y(double value) const { return std::lerp(kBottom, kTop, y_.PlaceOf(value)); }

std::string Chart::Points(const Numbers& x, const Numbers& y) const {
  std::string points;
  for (size_t k = 0; k < x.size(); ++k) {
    if (std::isfinite(X(x[k]) + Y(y[k]))) points += fmt::format("{:.1f},{:.1f} ", X(x[k]), Y(y[k]));
  }
  return points;
}

void Chart::Diagonal() {
  const Numbers ends = {std::max(x_.low, y_.low), std::min(x_.high, y_.high)};
  layers_ += Html::Element(fmt::format("polyline class='ideal' points='{}'", Points(ends, ends)));
}

void Chart::Line(const Numbers& x, const Numbers& y, size_t colour) {
  layers_ +=
      Html::Element(fmt::format("polyline class='line c{}' points='{}'", colour, Points(x, y)));
}

void Chart::Dots(const Numbers& x, const Numbers& y, size_t colour) {
  for (size_t k = 0; k < x.size(); ++k)
    layers_ += Html::Element(fmt::format("circle class='dot c{}' cx='{:.1f}' cy='{:.1f}' r='4'",
                                         colour, X(x[k]), Y(y[k])));
}

void Chart::Band(const Numbers& x, const Numbers& low, const Numbers& high, size_t colour) {
  layers_ +=
      Html::Element(fmt::format("polygon class='band c{}' points='{}{}'", colour, Points(x, low),
                                Points({x.rbegin(), x.rend()}, {high.rbegin(), high.rend()})));
}

Html Chart::Grid() const {
  Html grid;
  const auto rule = [&](const Numbers& x, const Numbers& y) {
    grid += Html::Element(fmt::format("polyline class='rule' points='{}'", Points(x, y)));
  };
  for (const auto& [value, label] : x_.Ticks()) {
    rule({value, value}, {y_.low, y_.high});
    grid += Text(X(value), kBottom + 16, "text-anchor='middle'", label);
  }
  for (const auto& [value, label] : y_.Ticks()) {
    rule({x_.low, x_.high}, {value, value});
    grid += Text(left_ - 6, Y(value) + 4, "text-anchor='end'", label);
  }
  return grid;
}

Html Chart::Figure(const Html& caption, const Html& x_title, const Html& y_title,
                   const std::vector<std::string>& series) const {
  const auto note = [](const Scale& scale) { return scale.knee > 0 ? " (log scale)" : ""; };
  const Html titles =
      Text((left_ + kRight) / 2, kHeight - 8, "class='title'", x_title + note(x_)) +
      Text(-(kTop + kBottom) / 2, 12, "class='title' transform='rotate(-90)'", y_title + note(y_));
  Html key;
  for (size_t k = 0; series.size() > 1 && k < series.size(); ++k)
    key += Html::Element(fmt::format("span class='key c{}'", k), series[k]);
  return Html::Element(
      "figure",
      Html::Element("figcaption", caption) +
          Html::Element(fmt::format("svg viewBox='0 0 {} {}' role='img'", kWidth, kHeight),
                        Html::Element("title", caption) + Grid() + layers_ + titles) +
          key);
}

}  // namespace gpserve::server
