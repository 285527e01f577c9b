#pragma once

#include <string>
#include <string_view>

#include "client/plot/figure.h"

// The layers that several pictures of a numeric target share.
namespace gpserve::client {

inline void AddBand(const Numbers& x, const Numbers& low, const Numbers& high,
                    std::string_view colour, const std::string& title, Figure& figure) {
  if (!figure.in_characters())
    return figure.Add({x, low, high}, "filledcurves fillcolor rgb '" + std::string(colour) + "'",
                      title, "xyy");
  figure.Add({x, low}, "points pointtype '.'", title);
  figure.Add({x, high}, "points pointtype '.'");
}

inline void AddLine(const Numbers& x, const Numbers& y, const std::string& title, Figure& figure) {
  figure.Add(
      {x, y},
      figure.in_characters() ? "lines linetype 1" : "lines linewidth 2 linecolor rgb '#08519c'",
      title);
}

// A box for each category, from `low` to `high`.
inline void AddBoxes(const Numbers& places, const Numbers& low, const Numbers& high,
                     std::string_view colour, const std::string& title, Figure& figure) {
  Numbers left = places;
  Numbers right = places;
  for (double& edge : left) edge -= 0.4;
  for (double& edge : right) edge += 0.4;
  figure.Add({places, low, left, right, low, high},
             figure.in_characters()
                 ? "boxxyerror"
                 : "boxxyerror fillstyle solid linecolor rgb '" + std::string(colour) + "'",
             title, "xyxxyy");
}

}  // namespace gpserve::client
