#include <algorithm>
#include <array>

#include "core/models/logistic_gp/base_density.h"
#include "core/models/logistic_gp/logistic_gp.h"
#include "core/models/logistic_gp/logistic_gp_fit.h"
#include "core/models/logistic_gp/regression_part.h"
#include "core/stack/weighing.h"

namespace gpserve {
namespace {

// What a sketch of the regression base gains over a bare base that ignores x.
double GainOfSketch(const TrainingSet& set, const NumericTarget& target, const Vector& sketch,
                    const BaseDensity& marginal) {
  const Index n = std::min<Index>(sketch.size(), 2000);
  const Vector gains = Vector::NullaryExpr(n, [&](Index i) {
    const double y = std::clamp(target.y[i], target.tame.low, target.tame.high);
    return std::max(sketch[i] - marginal.LogDensity(Base::kStudent, y, marginal.fixed), -5.0);
  });
  return set.Mean(gains);
}

struct Parts {
  std::vector<LogisticGp> parts;
  std::vector<double> weights;
  Report report;
};

Parts Alone(FittedLogisticGp fitted) {
  return {{std::move(fitted.part)}, {1.0}, std::move(fitted.report)};
}

Parts Stacked(RegressionPart& base, const NumericTarget& target, const BaseDensity& marginal_base) {
  const TrainingSet& set = base.selected().set();
  const FitContext context = base.context();
  const BasesRecipe& rules = context.recipe.bases;
  const ScoredRows rows = ScoredRows::Of(set);
  const auto weigh = [&](const Vector& of_marginal, const Vector& of_regression,
                         const WeighingRecipe& recipe) {
    return Weigh(rows, std::array{of_marginal, of_regression}, recipe);
  };
  const Vector& sketch = base.scores();
  // If y is nearly a function of x, a base that ignores x has no chance.
  if (GainOfSketch(set, target, sketch, marginal_base) > rules.decisive_gain)
    return Alone(base.Finish());

  LogisticGpFit marginal(set, target, {marginal_base}, Base::kStudent, context);
  const auto earns_a_share = [&](const Vector& scores) {
    return weigh(scores, sketch, rules.rough).weights[0] > 0;
  };
  if (!marginal.Learn(/*share=*/0.15, earns_a_share)) return Alone(base.Finish());
  const auto finish_marginal = [&] {
    FittedLogisticGp fitted = marginal.Finish();
    base.selected().Widen(fitted.report);
    return fitted;
  };
  const Vector rough = marginal.HeldOutScores();
  if (Gain(rows, rough, sketch).mean > rules.gain_from_shape &&
      Gain(rows, weigh(rough, sketch, rules.rough).scores, rough).mean < rules.gain_from_shape / 10)
    return Alone(finish_marginal());
  FittedLogisticGp second = [&] {
    const Job::Stage stage(context.job, "fitting", 0.6);
    return base.Finish();
  }();
  if (weigh(rough, second.report.held_out, rules.rough).weights[0] == 0)
    return Alone(std::move(second));
  FittedLogisticGp first = finish_marginal();
  auto [weights, held_out] = weigh(first.report.held_out, second.report.held_out, rules.final);
  if (weights.minCoeff() == 0) return Alone(std::move(weights[0] > 0 ? first : second));

  Report report{.relevance = {},
                .held_out = std::move(held_out),
                .log_evidence = std::max(first.report.log_evidence, second.report.log_evidence)};
  report.Include(first.report, "marginal.", weights[0]);
  report.Include(second.report, "regression.", weights[1]);
  report.hyperparameters["regression.weight"] = weights[1];
  return {
      {std::move(first.part), std::move(second.part)}, {weights[0], weights[1]}, std::move(report)};
}

}  // namespace

LogisticGpMixture::LogisticGpMixture(RecordReader saved, Index dimensions)
    : selection_(SelectedFeatures::Of(saved, dimensions, 1)) {
  for (const RecordReader& part : saved.Children("parts"))
    parts_.emplace_back(part, selection_.CountOf(dimensions));
  RecordReader::Require(
      !selection_.blend.empty() || std::ranges::none_of(parts_, &LogisticGp::needs_trees),
      "forest");
  weights_ = saved.Array("weights", parts_.size());
  RecordReader::Require(!parts_.empty() && std::ranges::min(weights_) > 0, "parts");
}

Record LogisticGpMixture::Save() const {
  return RecordOf("law", std::string(kName), "parts", parts_, "weights", weights_, "guide",
                  selection_);
}

template <typename CurvesOfPart>
std::vector<Curve> LogisticGpMixture::MixParts(const CurvesOfPart& curves_of) const {
  std::vector<Curve> mixed = curves_of(parts_.front());
  double total = weights_.front();
  for (size_t k = 1; k < parts_.size(); ++k) {
    total += weights_[k];
    const std::vector<Curve> more = curves_of(parts_[k]);
    for (size_t i = 0; i < std::min(mixed.size(), more.size()); ++i) {
      mixed[i] = Curve::Mix(mixed[i], more[i], weights_[k] / total);
    }
  }
  return mixed;
}

std::vector<Curve> LogisticGpMixture::Curves(Features x, Support support) const {
  const SelectedRows rows(selection_, x);
  return MixParts([&](const LogisticGp& part) { return part.Curves(rows, support); });
}

std::vector<Curve> LogisticGpMixture::CurveDraws(Features row, Index count, Support support) const {
  const SelectedRows rows(selection_, row);
  return MixParts([&](const LogisticGp& part) { return part.Draws(rows, count, support); });
}

FittedCurves FitLogisticGpMixture(const TrainingSet& set, const NumericTarget& target,
                                  FitContext context) {
  const Base base = context.options().base;
  const auto mixture = [](Parts all, SelectedFeatures selection) {
    return FittedCurves{std::make_shared<LogisticGpMixture>(
                            std::move(all.parts), std::move(all.weights), std::move(selection)),
                        std::move(all.report)};
  };
  if (base != Base::kStacked && base != Base::kRegression) {
    LogisticGpFit fit(set, target, {FitMarginalBase(target, context.options())}, base, context);
    fit.Learn(/*share=*/0.4);
    return mixture(Alone(fit.Finish()), {});
  }
  FitOptions student = context.options();
  student.base = Base::kStudent;
  const BaseDensity marginal_base = FitMarginalBase(target, student);
  RegressionPart look(set, target, marginal_base.warp, context);
  Parts all = base == Base::kStacked ? Stacked(look, target, marginal_base) : Alone(look.Finish());
  const bool pooled = std::ranges::any_of(all.parts, &LogisticGp::needs_trees);
  return mixture(std::move(all), look.selection(pooled));
}

}  // namespace gpserve
