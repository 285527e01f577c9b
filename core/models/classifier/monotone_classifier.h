#pragma once

#include <optional>
#include <vector>

#include "core/models/classifier/classifier.h"
#include "core/monotone/monotone_score.h"

namespace gpserve {

struct MonotoneMethod;

// The log odds of one class are a monotone score plus a latent function of the free features.
// Another classifier shares what is left among the other classes.
class MonotoneClassifier {
 public:
  // A classifier of just these features.
  struct Part {
    static Part Load(RecordReader saved, Index dimensions, Index classes);
    Record Save() const;

    Classifier model;
    std::vector<Index> features;
  };

  MonotoneClassifier(Index label, MonotoneScore score, Part latent, std::optional<Part> others)
      : label_(label),
        score_(std::move(score)),
        latent_(std::move(latent)),
        others_(std::move(others)) {}
  MonotoneClassifier(RecordReader saved, Index dimensions, Index classes);
  Record Save() const {
    return RecordOf("label", label_, "score", score_, "latent", latent_, "others", others_);
  }

  // As those of a Classifier.
  Matrix LogProbabilities(const InputBlock& block) const;
  Matrix Band(const InputBlock& row, double mass) const;

 private:
  void ForEachLatent(const InputBlock& block, Variance kind, Classifier::LatentVisitor visit) const;
  // Puts the label's column among those of the other classes.
  Matrix WithLabel(const Vector& own, const Matrix& others) const;

  Index label_;
  MonotoneScore score_;
  Part latent_;
  std::optional<Part> others_;  // unless there is only one
};

// Fits the rows of the other classes, which are numbered again without the label.
using OthersFit = absl::FunctionRef<FittedClassifier(const TrainingSet&, Index classes)>;

FittedClassifier FitMonotoneClassifier(const TrainingSet& set, Index classes, Index label,
                                       const MonotoneMethod& how, OthersFit fit_others,
                                       FitContext context);

// An ordinary classifier of some features, which may be none, as the other classes need.
FittedClassifier FitOnFeatures(const TrainingSet& set, Index classes, std::vector<Index> features,
                               Engine engine, FitContext context);

}  // namespace gpserve
