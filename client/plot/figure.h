#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpserve::client {

using Numbers = std::vector<double>;

// A gnuplot script in the making. Labels and titles may be any text. Settings and styles are code.
class Figure {
 public:
  // Draws to a .png or .svg file or, if `path` is empty, to standard output in characters.
  explicit Figure(std::string path);

  bool in_characters() const { return path_.empty(); }

  void Label(std::string_view title, std::string_view x, std::string_view y);
  void Set(std::string_view setting);
  void SetBoxWidth(double width);
  // Makes axis "x" or "y" run from the first value to the last.
  void Span(std::string_view axis, const Numbers& values);

  // From now on, the axis is in days since 1970 and is shown as dates. It runs over `values`.
  void UseDates(std::string_view axis, const Numbers& values);

  // The axis has a place for each, counted from 0.
  void UseCategories(std::string_view axis, const std::vector<std::string>& names);
  // The axis is logarithmic beyond `knee` on either side of 0. It runs over `values`.
  void UseLogarithms(std::string_view axis, double knee, const Numbers& values);

  // Adds a layer on top of the earlier ones. `style` is what follows "with", and `axes` has a
  // letter for each of the first columns, which says along which axis it lies.
  void Add(const std::vector<Numbers>& columns, std::string_view style, std::string_view title = "",
           std::string_view axes = "xy");

  // Adds x, y and a shade from 0 to 1, for each point of a regular grid.
  void AddShading(const std::vector<Numbers>& pixels, std::string_view meaning);

  // Runs gnuplot.
  void Draw() const;

 private:
  // The size of one of our units along an axis, in gnuplot's.
  double UnitOf(std::string_view axis) const;

  std::string path_;
  std::string script_;
  std::vector<std::string> axes_of_dates_;
  std::vector<std::string> layers_;
  std::string data_;  // the numbers of each layer, in order
};

}  // namespace gpserve::client
