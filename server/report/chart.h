#pragma once

#include <string>
#include <vector>

#include "server/report/html.h"

namespace gpserve::server {

// Where values lie along one side of a chart.
struct Scale {
  struct Tick {
    double value;
    std::string label;
  };

  // It is linear, unless a long upper tail would squeeze the rest; then it turns logarithmic.
  static Scale Of(double low, double median, double high);
  // One that covers them, with a margin.
  static Scale Around(std::vector<double> values);
  // Places 0, 1, 2 and so on, the first at the top.
  static Scale OfCategories(const std::vector<std::string>& labels);

  // From 0 at `low` to 1 at `high`.
  double PlaceOf(double value) const;
  double ValueAt(double place) const;
  std::vector<Tick> Ticks() const;

  double low = 0;
  double high = 1;
  double knee = 0;  // if positive, how far above `low` it turns logarithmic
  bool dates = false;
  std::vector<std::string> labels = {};
};

// A picture in SVG. `colour` counts the series, from 0.
class Chart {
 public:
  using Numbers = std::vector<double>;

  Chart(Scale x, Scale y);

  void Diagonal();
  void Line(const Numbers& x, const Numbers& y, size_t colour);
  void Dots(const Numbers& x, const Numbers& y, size_t colour);
  void Band(const Numbers& x, const Numbers& low, const Numbers& high, size_t colour);

  // `series` names the colours, if there are several.
  Html Figure(const Html& caption, const Html& x_title, const Html& y_title,
              const std::vector<std::string>& series = {}) const;

 private:
  double X(double value) const;
  double Y(double value) const;
  std::string Points(const Numbers& x, const Numbers& y) const;
  Html Grid() const;

  Scale x_;
  Scale y_;
  double left_;
  Html layers_;
};

}  // namespace gpserve::server
