#include "client/output/backtest.h"
#include "client/plot/pictures.h"

namespace gpserve::client {

void DrawBacktest(const v1::BacktestResult& result, Figure& figure) {
  const bool by_crps = result.overall().model().has_crps();
  const auto add = [&](bool naive, std::string_view style, const std::string& title) {
    std::vector<Numbers> points(2);
    for (const v1::BacktestPart& part : result.horizons()) {
      const v1::ForecastScores& scores = naive ? part.naive() : part.model();
      if (!(by_crps ? scores.has_crps() : scores.has_log_loss())) continue;
      points[0].push_back((part.first_step() + part.last_step()) / 2.0);
      points[1].push_back(by_crps ? scores.crps() : scores.log_loss());
    }
    figure.Add(points, figure.in_characters() ? "linespoints" : style, title);
  };
  add(true, "linespoints pointtype 6 linewidth 2 dashtype 2 linecolor rgb '#d95f02'",
      "naive: " + NaiveForecastOf(result));
  add(false, "linespoints pointtype 7 linewidth 2 linecolor rgb '#08519c'", "the model");
  figure.Label(fmt::format("{} over {}; lower is better", by_crps ? "CRPS" : "Log loss",
                           Counted(static_cast<size_t>(result.origins_size()), "origin")),
               "steps ahead", by_crps ? "CRPS" : "log loss");
  figure.Span("x", {0.5, result.overall().last_step() + 0.5});
  figure.Set(by_crps ? "yrange [0:*]" : "offsets 0, 0, 0.05, 0.05");
}

}  // namespace gpserve::client
