#include "client/commands/inquiry.h"
#include "client/output/json.h"

namespace gpserve::client {
namespace {

struct Score {
  std::string name;
  double model;
  double baseline;
};

Sheet ScoreSheet(const v1::Scores& model, const v1::Scores& baseline) {
  std::vector<Score> scores = {{"log_loss", model.log_loss(), baseline.log_loss()}};
  if (model.has_brier()) scores.push_back({"brier", model.brier(), baseline.brier()});
  if (model.has_accuracy()) scores.push_back({"accuracy", model.accuracy(), baseline.accuracy()});
  if (model.has_crps()) scores.push_back({"crps", model.crps(), baseline.crps()});
  if (model.has_concordance())
    scores.push_back({"concordance", model.concordance(), baseline.concordance()});
  for (int i = 0; i < model.coverage_size(); ++i) {
    scores.push_back({fmt::format("coverage_{:g}", 100 * model.coverage(i).level()),
                      model.coverage(i).observed(), baseline.coverage().at(i).observed()});
  }
  Sheet sheet;
  sheet.Add("score", scores, &Score::name);
  sheet.Add("model", scores, &Score::model);
  sheet.Add("baseline", scores, &Score::baseline);
  return sheet;
}

Sheet CalibrationSheet(const v1::Scores& scores) {
  using Bin = v1::CalibrationBin;
  Sheet sheet;
  sheet.Add("low", scores.calibration(), &Bin::low);
  sheet.Add("high", scores.calibration(), &Bin::high);
  sheet.Add("rows", scores.calibration(), &Bin::rows);
  sheet.Add("predicted", scores.calibration(), &Bin::predicted);
  sheet.Add("observed", scores.calibration(), &Bin::observed);
  return sheet;
}

}  // namespace

void Evaluate(const Common& common, const Question& question, bool calibration) {
  Inquiry inquiry(common.endpoint, question);
  if (calibration && !inquiry.is_classifier()) {
    throw Failure("--calibration is for classifiers; a density's scores include its coverage");
  }
  const v1::EvaluateResponse result = inquiry.Evaluate();
  if (result.dropped_rows() > 0) {
    Note("dropped " + Counted(result.dropped_rows(), "row") + " without a target");
  }
  const Format format = common.format;
  if (format == Format::kJson) return Print(ToJson(result));
  if (calibration) return CalibrationSheet(result.scores()).Print(format);
  ScoreSheet(result.scores(), result.baseline()).Print(format);
  if (format == Format::kAligned && inquiry.is_classifier()) {
    Print("\nCalibration\n" + CalibrationSheet(result.scores()).Render(format, true));
  }
}

}  // namespace gpserve::client
