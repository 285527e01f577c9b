#include <algorithm>
#include <cmath>

#include "core/api/failure.h"
#include "core/models/classifier/monotone_classifier.h"
#include "core/monotone/monotone_stack.h"
#include "core/monotone/score_fit.h"

namespace gpserve {
namespace {

// The options of a classifier that is one part of a model, whatever that model's task.
FitOptions OptionsOfAPart(FitOptions options, Index classes) {
  options.link = classes == 2 ? Link::kLogit : Link::kSoftmax;
  options.inference = Inference::kEp;
  return options;
}

// Adds what the other classes say to the report of the label. `rows` are theirs, in order.
void IncludeOthers(const FittedClassifier& others, const std::vector<Index>& rows, Report& report) {
  const size_t scored = std::min(rows.size(), static_cast<size_t>(others.report.held_out.size()));
  if (scored < rows.size())
    report.held_out.conservativeResize(std::min(report.held_out.size(), rows[scored]));
  for (size_t k = 0; k < scored && rows[k] < report.held_out.size(); ++k)
    report.held_out[rows[k]] += others.report.held_out[static_cast<Index>(k)];
  report.log_evidence += others.report.log_evidence;
  if (others.report.relevance.size() == std::ssize(others.features))
    report.relevance(others.features) += others.report.relevance;
}

}  // namespace

FittedClassifier FitOnFeatures(const TrainingSet& set, Index classes, std::vector<Index> features,
                               Engine engine, FitContext context) {
  constexpr Index kFewestRows = 10;
  const bool learns = set.rows() >= kFewestRows && set.targets.minCoeff() < set.targets.maxCoeff();
  FittedClassifier fitted =
      FitClassifier(set.WithFeatures(features), classes, OptionsOfAPart(context.options(), classes),
                    context, learns ? engine : Engine::kBaseline);
  fitted.features = std::move(features);
  return fitted;
}

FittedClassifier FitMonotoneClassifier(const TrainingSet& set, Index classes, Index label,
                                       const MonotoneMethod& how, OthersFit fit_others,
                                       FitContext context) {
  const auto code = static_cast<double>(label);
  TrainingSet two = set;
  two.targets = (set.targets.array() == code).cast<double>();
  if (two.targets.minCoeff() == two.targets.maxCoeff())
    throw Failure(
        absl::FailedPreconditionError("a monotone class needs rows both in it and outside it"));
  FittedScore fitted = FitScore(two, 2, how.constraints, how.boosted, context);

  // The latent function has the intercept as its prior mean.
  const double intercept = std::log(two.Mean(two.targets) / (1 - two.Mean(two.targets)));
  fitted.score.intercept = -intercept;
  const std::vector<Index>& free = how.constraints.free;
  FitOptions options = OptionsOfAPart(context.options(), 2);
  options.trees = Trees::kOff;
  options.inference =
      Inference::kLaplace;  // which scores as well here, and is cheaper with a logit
  FittedClassifier latent =
      FitClassifier(two.WithFeatures(free), 2, options, context,
                    free.empty() && how.engine == Engine::kGp ? Engine::kLinear : how.engine,
                    fitted.held_out.array() - intercept);
  fitted.AddTo(free, latent.report);

  std::optional<MonotoneClassifier::Part> others;
  if (classes > 2) {
    std::vector<Index> rows = Iota(set.rows());
    std::erase_if(rows, [&](Index i) { return set.targets[i] == code; });
    TrainingSet rest = set.WithRows(rows);
    rest.targets -= (rest.targets.array() > code).cast<double>().matrix();
    FittedClassifier shares = fit_others(rest, classes - 1);
    IncludeOthers(shares, rows, latent.report);
    others = {std::move(shares.model), std::move(shares.features)};
  }
  Classifier classifier = FitOnFeatures(set, classes, {}, Engine::kBaseline, context).model;
  classifier.monotone = std::make_shared<MonotoneClassifier>(
      label, std::move(fitted.score), MonotoneClassifier::Part{std::move(latent.model), free},
      std::move(others));
  return {std::move(classifier), std::move(latent.report)};
}

}  // namespace gpserve
