#pragma once

#include "server/report/findings.h"
#include "server/report/html.h"

// The pictures of a report. Each point of one stands for several rows.
namespace gpserve::server {

Html EffectFigure(const v1::ModelInfo& model, const Findings::Effect& effect);
Html CalibrationFigure(const v1::ModelInfo& model, const Evaluation& evaluation);
Html RocFigure(const Findings& findings);
Html PredictedFigure(const v1::ModelInfo& model, std::vector<Outcome> outcomes);

}  // namespace gpserve::server
