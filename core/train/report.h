#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/api/summary.h"
#include "core/data/training_set.h"
#include "core/kernel/covariance.h"
#include "core/likelihood/likelihood.h"

namespace gpserve {

// What the fit of a model, or of one part of it, has to say for itself.
struct Report {
  Vector relevance = {};  // of each feature, summing to about twice the nats that they account for
  Vector held_out = {};   // the log score of each of the first rows, when it is left out
  double log_evidence = 0;
  Index anchors = 0;
  std::map<std::string, double> hyperparameters = {};
  std::map<std::string, std::string> recipe = {};
  std::optional<McmcSummary> mcmc = {};
  std::optional<double> kept_share = {};
  std::vector<std::string> warnings = {};
  Marginals predictions = {};  // of a regression: of the first rows when left out, noise included

  // The signal to noise ratio decides how much weight a GP has in a model with several.
  static Report OfKernel(const TrainingSet& set, const Covariance& covariance, Index anchors,
                         double signal_to_noise);
  // Adds one member of a mixture to the held-out scores, which start empty.
  void MixInScores(const Vector& scores, double weight);
  // Makes a report on some features one on all of so many.
  void Widen(const std::vector<Index>& features, Index dimensions);

  // Takes in what a part with this much weight reports, but for its scores and evidence.
  void Include(const Report& part, const std::string& prefix, double weight);
};

// Enough rows to know a feature's range and variance.
inline constexpr Index kSurveyedRows = 5000;

}  // namespace gpserve
