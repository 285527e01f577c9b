#include <algorithm>

#include "client/commands/inquiry.h"
#include "client/output/description.h"
#include "client/output/json.h"
#include "core/text/spelling.h"

namespace gpserve::client {
namespace {

struct Score {
  std::string name;
  double model;
  double baseline;
  std::string segment = {};
  uint64_t rows = 0;
};

std::vector<Score> ScoresOf(const v1::Scores& model, const v1::Scores& baseline) {
  std::vector<Score> scores = {{"log_loss", model.log_loss(), baseline.log_loss()}};
  const auto* fields = v1::Scores::GetReflection();
  const auto add = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      const auto* field = v1::Scores::descriptor()->FindFieldByName(name);
      if (fields->HasField(model, field))
        scores.push_back(
            {name, fields->GetDouble(model, field), fields->GetDouble(baseline, field)});
    }
  };
  add({"brier", "accuracy", "crps", "concordance"});
  for (int i = 0; i < model.coverage_size(); ++i) {
    scores.push_back({fmt::format("coverage_{:g}", 100 * model.coverage(i).level()),
                      model.coverage(i).observed(), baseline.coverage().at(i).observed()});
  }
  add({"auc", "average_precision", "precision", "recall", "rmse", "mae", "bias", "cost",
       "threshold", "best_cost", "best_threshold"});
  for (int i = 0; i < model.pinball_size(); ++i) {
    scores.push_back({fmt::format("pinball_{:g}", 100 * model.pinball(i).level()),
                      model.pinball(i).loss(), baseline.pinball().at(i).loss()});
  }
  return scores;
}

// Those of all the rows, or of a segment. The scores of each of several targets start with its
// name.
template <typename Scored>
std::vector<Score> ScoresOf(const Scored& scored) {
  std::vector<Score> scores = ScoresOf(scored.scores(), scored.baseline());
  for (const v1::TargetScores& target : scored.targets()) {
    for (const Score& score : ScoresOf(target.scores(), target.baseline()))
      scores.push_back({target.target() + '_' + score.name, score.model, score.baseline});
  }
  return scores;
}

Sheet ScoreSheet(const v1::EvaluateResponse& result) {
  std::vector<Score> scores;
  for (const v1::Segment& segment : result.segments()) {
    for (const Score& score : ScoresOf(segment))
      scores.push_back({score.name, score.model, score.baseline, segment.value(), segment.rows()});
  }
  Sheet sheet;
  if (scores.empty()) {
    scores = ScoresOf(result);
  } else {
    sheet.Add("segment", scores, &Score::segment);
    sheet.Add("rows", scores, &Score::rows);
  }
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

Sheet ConfusionSheet(const v1::Scores& scores) {
  using Cell = v1::Confusion;
  Sheet sheet;
  sheet.Add("actual", scores.confusion(), [](const Cell& cell) { return cell.actual(); });
  sheet.Add("predicted", scores.confusion(), [](const Cell& cell) { return cell.predicted(); });
  sheet.Add("rows", scores.confusion(), &Cell::rows);
  return sheet;
}

v1::EvaluateResponse Monitored(Inquiry& inquiry, const v1::EvaluateOptions& asked) {
  const v1::MonitorResponse reply = inquiry.Monitor(asked);
  const v1::RecentScores& recent = reply.recent();
  Note(fmt::format("recorded; {} has a loss of {:.3f} on its latest {}, and claimed {:.3f}",
                   Reference(inquiry.model()), recent.log_loss(), Counted(recent.rows(), "row"),
                   recent.claimed_loss()));
  return reply.evaluation();
}

}  // namespace

void Evaluate(const Common& common, const Question& question, const EvaluateOptions& options) {
  Inquiry inquiry(common.endpoint, question);
  const bool several = !inquiry.model().targets().empty();
  const bool of_classes =
      std::ranges::any_of(files::TargetsOf(inquiry.model()), [&](const v1::ModelInfo* each) {
        return !each->classes().empty() &&
               (!several || Folded(each->target()) == Folded(options.asked.target()));
      });
  if ((options.calibration || options.confusion) && several && !of_classes)
    throw Failure(
        "--calibration and --confusion are for classes; name such a target with --target");
  if (options.calibration && !of_classes) {
    throw Failure("--calibration is for classifiers; a density's scores include its coverage");
  }
  if (options.confusion && !of_classes) throw Failure("--confusion is for classifiers");
  const v1::EvaluateResponse result =
      options.monitor ? Monitored(inquiry, options.asked) : inquiry.Evaluate(options.asked);
  if (result.dropped_rows() > 0) {
    Note("dropped " + Counted(result.dropped_rows(), "row") + " without a target, or of sums");
  }
  const Format format = common.format;
  if (format == Format::kJson) return Print(ToJson(result));
  if (!result.positive().empty() && options.asked.positive().empty() && !options.confusion)
    Note(fmt::format("the positive class is {}; --label names another", Quoted(result.positive())));
  if (options.calibration) return CalibrationSheet(result.scores()).Print(format);
  if (options.confusion) return ConfusionSheet(result.scores()).Print(format);
  ScoreSheet(result).Print(format);
  if (format == Format::kAligned && of_classes && result.segments().empty()) {
    Print("\nCalibration\n" + CalibrationSheet(result.scores()).Render(format, true));
  }
}

}  // namespace gpserve::client
