#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/models/classifier/classifier.h"

namespace gpserve {

// A mixture of experts: a classifier shares each row's probability between densities that each have
// a scale of their own. So it resolves detail far finer than the spread of the whole.
class Experts final : public CurveEstimator {
 public:
  static constexpr const char* kName = "experts";

  // It describes z, where u = centre + scale z. Between `walls` that are not both infinite, u is
  // the logit of the standardised target, or the log of its distance from the one wall; and else u
  // is that target itself.
  struct Expert {
    std::shared_ptr<const CurveEstimator> estimator;
    double centre = 0;
    double scale = 1;
    Interval walls = {-INFINITY, INFINITY};
    Interval reach = {};  // of u, with walls

    Record Save() const;
    Curve Restore(const Curve& of_z, Support support) const;
  };

  // With one expert there is no gate.
  Experts(std::optional<Classifier> gate, std::vector<Expert> experts)
      : gate_(std::move(gate)), experts_(std::move(experts)) {}
  // Reads this class, or the logistic GPs that are its leaves.
  static std::shared_ptr<const CurveEstimator> Load(RecordReader saved, Index dimensions,
                                                    int depth = 0);
  Record Save() const override {
    return RecordOf("law", std::string(kName), "gate", gate_, "experts", experts_);
  }

  std::vector<Curve> Curves(Features x, Support support) const override;
  std::vector<Curve> CurveDraws(Features row, Index count, Support support) const override;

 private:
  std::vector<Curve> Mix(
      Features x, Support support,
      absl::FunctionRef<std::vector<Curve>(const CurveEstimator&, Support)> curves_of) const;

  std::optional<Classifier> gate_;
  std::vector<Expert> experts_;
};

// The logistic GP of the set's targets, or experts if the recipe tries them and they score better.
FittedCurves FitWithExperts(const TrainingSet& set, const TargetShape& shape,
                            const FitOptions& options, FitContext outer, int depth = 0);

// A classifier of the rows, by the default method.
FittedClassifier FitGate(TrainingSet set, const Eigen::VectorXi& labels, FitContext context,
                         Engine engine = Engine::kGp);

// Each row's score for its class plus its score within that class, for as many rows as have both.
// `within` has the scores of each class's rows in turn, or none for a class that is a single value.
Vector JoinScores(const Vector& of_classes, const Eigen::VectorXi& labels,
                  const std::vector<const Vector*>& within);

}  // namespace gpserve
