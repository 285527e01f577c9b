#pragma once

#include <vector>

#include "core/inference/sites.h"
#include "core/structure/structural_model.h"

namespace gpserve {

// The Gaussian posterior of a model's terms and group effects, given a Gaussian site at each row.
// The effects are eliminated group by group, so the cost is linear in the rows and in the groups.
class MixedPosterior final : public SiteSolver {
 public:
  // It works on `model`, which must outlive it and keep its terms. So must the others.
  // `pooling` says for each feature how firmly its terms are held to a variance that they share.
  MixedPosterior(const TrainingSet& set, const Vector& pooling, StructuralModel& model, Job& job);

  // These set the model's covariances, and then its means.
  Vector Factorise(const Vector& lambda) override;
  Matrix Solve(const Matrix& nu) override;

  // Moves the prior variances towards the most evident, given the last posterior. So many
  // made-up weights say that the terms of each kind share a variance of 1.
  void LearnVariances(double prior_weight);
  // For each term, how many of its weights the data determine.
  Vector DegreesOfFreedom() const;
  // The part of the last posterior's mean that these terms give.
  Matrix MeanOf(absl::FunctionRef<bool(const Term&)> chosen) const;

 private:
  using Covariance = GroupEffects::Covariance;
  Matrix Gram(const Matrix& rows, const Vector& weights) const;
  // Returns what they take from the precision of the weights.
  Matrix EliminateGroups(const Vector& lambda);
  Vector Variances();
  void SolveGroups();
  void LearnTermVariances(double prior_weight);
  void LearnGroupCovariance();

  const TrainingSet& set_;
  const Vector& pooling_;
  StructuralModel& model_;
  Job& job_;
  Matrix values_;  // of the terms at the rows
  std::vector<GroupEffects::Loadings> loadings_;

  // What the sites say of each group's effects: their precision, and, with a row for each effect,
  // their pull and their coupling with the weights.
  std::vector<Covariance> group_precisions_;
  Matrix group_pulls_;
  Matrix couplings_;
  Matrix whitened_couplings_;
};

}  // namespace gpserve
