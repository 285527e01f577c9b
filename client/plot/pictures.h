#pragma once

#include <string>

#include "client/plot/figure.h"
#include "client/plot/scene.h"

// Each function adds the layers of one kind of picture to a figure.
namespace gpserve::client {

struct PlotOptions {
  std::string kind;
  std::string x;
  std::string y;
  std::string range;
  std::string label;
  double band = 0.9;
  std::string output;
};

// For densities and regressions.
void DrawDensity(Scene& scene, const PlotOptions& options, Figure& figure);
void DrawSurvival(Scene& scene, const PlotOptions& options, Figure& figure);
void DrawFan(Scene& scene, const PlotOptions& options, Figure& figure);
void DrawHeat(Scene& scene, const PlotOptions& options, Figure& figure);

// For classifiers.
void DrawCurves(Scene& scene, const PlotOptions& options, Figure& figure);
void DrawMap(Scene& scene, const PlotOptions& options, Figure& figure);

// For either.
void DrawCalibration(Scene& scene, const PlotOptions& options, Figure& figure);

// For several targets: the two that x and y name, or else the first two.
void DrawJoint(Scene& scene, const PlotOptions& options, Figure& figure);

// The CRPS by horizon, or else the log loss.
void DrawBacktest(const v1::BacktestResult& result, Figure& figure);

template <typename Range>
Numbers ToNumbers(const Range& values) {
  return {values.begin(), values.end()};
}

// Chooses what the user left open, and draws.
void Plot(const Common& common, const Question& question, PlotOptions options);

}  // namespace gpserve::client
