#pragma once

#include <optional>
#include <vector>

#include "core/inference/sites.h"
#include "core/structure/structural_model.h"

namespace gpserve {

// The Gaussian posterior of a model's terms and group effects, given a Gaussian site at each row.
// The effects are eliminated group by group, so the cost is linear in the rows and in the groups.
class MixedPosterior final : public SiteSolver {
 public:
  // It works on `model`, which must outlive it and keep its terms. So must the others.
  MixedPosterior(const TrainingSet& set, StructuralModel& model, Job& job);

  // These set the model's covariances, and then its means.
  Vector Factorise(const Vector& lambda) override;
  Matrix Solve(const Matrix& nu) override;

  // Moves the prior variances towards the most evident, given the last posterior.
  void LearnVariances();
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
  void LearnTermVariances();
  void LearnGroupCovariance();

  const TrainingSet& set_;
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
