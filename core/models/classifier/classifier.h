#pragma once

#include <memory>
#include <vector>

#include "core/blend/selected_features.h"
#include "core/inference/expectation_propagation.h"
#include "core/insight/predictive.h"
#include "core/likelihood/link.h"
#include "core/predict/extrapolation.h"
#include "core/predict/forecast_correction.h"
#include "core/predict/objective.h"
#include "core/predict/stack.h"
#include "core/stack/learner.h"
#include "core/structure/structural_model.h"
#include "core/trees/pool.h"

namespace gpserve {

class MonotoneClassifier;

// From features to class probabilities: a weighted average of GP posteriors under one link.
class Classifier {
 public:
  // The posterior at one value of the hyperparameters. The predictor's outputs are one or more
  // equally likely draws of the latent functions, one draw after another.
  struct Member {
    double weight = 1;
    std::shared_ptr<const Predictor> predictor;
    Vector prior_mean;
    double temperature = 1;         // sharpens the logits where the data have a weight
    std::optional<Pool> pool = {};  // with the selection's trees

    Record Save() const {
      return RecordOf("weight", weight, "predictor", predictor, "prior_mean", prior_mean,
                      "temperature", temperature, "pool", pool);
    }
  };

  // A structural model, which answers in place of any members.
  struct Structural {
    StructuralModel model;
    double temperature = 1;

    Record Save() const { return RecordOf("model", model, "temperature", temperature); }
  };

  // Without members it answers with the frequencies.
  Classifier(Link link, Vector frequencies, std::vector<Member> members);
  static Classifier Load(RecordReader saved, Index dimensions);
  Record Save() const;

  // The members must have been fitted to the features that it selects.
  void Select(SelectedFeatures selection) { selection_ = std::move(selection); }
  const SelectedFeatures& selection() const { return selection_; }
  void Use(Structural structural) {
    structural_ = std::make_shared<Structural>(std::move(structural));
  }
  Index classes() const { return frequencies_.size(); }
  const Vector& frequencies() const { return frequencies_; }
  Link link_name() const { return link_name_; }
  const ClassLink& link() const { return *link_; }
  const std::vector<Member>& members() const { return members_; }

  // Calls visit(row, mean, variance, weight) for each draw of each member at each row.
  using LatentVisitor = absl::FunctionRef<void(Index, const Vector&, double, double)>;
  void ForEachLatent(Features x, Variance kind, LatentVisitor visit) const;
  // The same for each completion of a block, or else those of its structural model.
  void ForEachServedLatent(const InputBlock& block, Variance kind, LatentVisitor visit) const;

  // A row for each row of the block.
  Matrix LogProbabilities(const InputBlock& block) const;

  // That of each row's class.
  Vector Scores(const InputBlock& block, const Vector& labels) const;

  // Fits the series of its errors on the rows that it has learned.
  void FollowErrors(const TrainingSet& set, Job& job);

  // The ends of a central credible interval of each probability of one row, as two rows.
  Matrix Band(const InputBlock& row, double mass) const;

  // For experiments about this class. It borrows the classifier, which must have members.
  std::unique_ptr<Objective> ObjectiveOf(Index label) const;

  // The factor on the logits: the temperature fades to 1 as the variance returns to the prior's.
  static double Sharpening(double temperature, double variance, double prior_variance);

  Extrapolation extrapolation;
  ForecastCorrection forecast;
  std::shared_ptr<const MonotoneClassifier> monotone;  // which answers in place of all the above

 private:
  Matrix LogProbabilitiesAsFitted(const InputBlock& block) const;

  Matrix BandAsFitted(const InputBlock& row, double mass) const;
  Matrix BandOfOneGaussian(const InputBlock& row, double mass) const;

  Link link_name_;
  std::shared_ptr<const ClassLink> link_;
  Vector frequencies_;
  std::vector<Member> members_;
  SelectedFeatures selection_;
  bool unproven_ = false;  // if so it answers with the frequencies, and its members give only bands
  std::shared_ptr<const Structural> structural_;
};

using FittedClassifier = Candidate<Classifier>;

// The set's targets are classes, from 0 to `classes - 1`, and the options' link must suit so many.
// Any `offsets` are added to each row's latent value. They need two classes, and no trees.
FittedClassifier FitClassifier(const TrainingSet& set, Index classes, const FitOptions& options,
                               FitContext outer, Engine engine = Engine::kGp,
                               const Vector& offsets = {});

std::shared_ptr<const Predictive> ClassifierModelOf(InputSpace inputs, std::string target,
                                                    Categories labels, Stack<Classifier> stack);
std::shared_ptr<const Predictive> LoadClassifierModel(RecordReader saved);

// Samples a classifier's posterior by MCMC, guided by converged sites of all the rows on anchors.
// The report has no held-out scores and no evidence, for which the sites do better than draws.
FittedClassifier SampleClassifier(const ClassLikelihood& likelihood,
                                  const ExpectationPropagation& guide, const Hyperparameters& mode,
                                  const TrainingSet& set, FitContext context);

}  // namespace gpserve
